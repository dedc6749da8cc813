"""Small models with random weights, on Kerf in bfloat16 and on eager attention in bfloat16 and float32."""

import copy
import importlib.util
import unittest.mock

import torch
from support import DEVICE, SeededTest, assert_attends, randn

if not importlib.util.find_spec("transformers"):
    raise unittest.SkipTest("needs transformers")

import kerf_attention.transformers  # noqa: F401
import transformers

SIZES = {
    "hidden_size": 64,
    "intermediate_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "initializer_range": 0.15,
}
TEXT = {**SIZES, "vocab_size": 50, "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": None}
GROUPED = {**TEXT, "num_key_value_heads": 2, "head_dim": 16}
DECODERS = {
    "llama": GROUPED,
    "gemma2": {**GROUPED, "sliding_window": 6, "attn_logit_softcapping": 1.5, "query_pre_attn_scalar": 16},
    "gpt_oss": {
        **GROUPED,
        "sliding_window": 6,
        "num_local_experts": 2,
        "num_experts_per_tok": 2,
        "experts_implementation": "eager",
    },
    "deepseek_v3": {
        **TEXT,
        "num_key_value_heads": 4,
        "q_lora_rank": 16,
        "kv_lora_rank": 16,
        "qk_rope_head_dim": 8,
        "qk_nope_head_dim": 16,
        "v_head_dim": 16,
    },
}


def three_models(kind, settings, auto=transformers.AutoModel):
    model = auto.from_config(transformers.AutoConfig.for_model(kind, **settings), attn_implementation="eager")
    naive = model.to(DEVICE, torch.bfloat16)
    ours = auto.from_config(copy.deepcopy(model.config), attn_implementation="kerf").to(DEVICE, torch.bfloat16)
    ours.load_state_dict(naive.state_dict())
    return ours, copy.deepcopy(naive).float(), naive


def tokens():
    return torch.randint(3, 50, (3, 20), device=DEVICE)


def padding(left):
    kept = torch.arange(20, device=DEVICE) < torch.tensor([[20], [13], [4]], device=DEVICE)
    return (kept.flip(1) if left else kept).long()


class ModelTest(SeededTest):
    def assert_as_accurate(self, ours, exact, naive):
        self.assertLess(float((ours - exact).norm()), 2 * float((naive - exact).norm()))

    def assert_trains(self, models, **inputs):
        results, dout = [], None
        for model in models:
            hidden = model(**inputs).last_hidden_state.float()
            hidden = hidden[inputs["attention_mask"].bool()] if "attention_mask" in inputs else hidden
            dout = torch.randn_like(hidden) if dout is None else dout
            gradients = torch.autograd.grad(hidden, list(model.parameters()), dout, allow_unused=True)
            results.append((hidden.detach(), torch.cat([x.flatten().float() for x in gradients if x is not None])))
        for triple in zip(*results, strict=True):
            self.assert_as_accurate(*triple)


class Models(ModelTest):
    def test_decoders_train(self):
        positions = torch.cat([torch.arange(length, device=DEVICE) for length in (9, 1, 10)])[None]
        batches = (
            {},
            {"attention_mask": padding(False)},
            {"attention_mask": padding(True)},
            {"position_ids": positions},
        )
        for kind, settings in DECODERS.items():
            models = three_models(kind, settings)
            for index, batch in enumerate(batches):
                with self.subTest(kind=kind, batch=index):
                    self.assert_trains(models, input_ids=tokens(), use_cache=False, **batch)

    def test_encoders_train(self):
        settings = {**TEXT, "local_attention": 8, "global_attn_every_n_layers": 2, "cls_token_id": 1, "sep_token_id": 2}
        models = three_models("modernbert", settings)
        self.assert_trains(models, input_ids=tokens())
        self.assert_trains(models, input_ids=tokens(), attention_mask=padding(False))
        images = torch.randn(2, 3, 16, 16, device=DEVICE).bfloat16()
        self.assert_trains(three_models("vit", {**SIZES, "image_size": 16, "patch_size": 4}), pixel_values=images)

    def test_decoders_generate(self):
        for kind, settings in DECODERS.items():
            ours, *others = three_models(kind, settings, transformers.AutoModelForCausalLM)
            for cache, mask in (("dynamic", padding(True)), ("static", padding(True)), ("static", padding(True) | 1)):
                with self.subTest(kind=kind, cache=cache, padded=not mask.all()), torch.no_grad():
                    asked = {
                        "max_new_tokens": 5,
                        "output_logits": True,
                        "return_dict_in_generate": True,
                        "disable_compile": True,
                    }
                    got = ours.generate(tokens(), attention_mask=mask, cache_implementation=cache, **asked)
                    whole = torch.nn.functional.pad(mask, (0, 5), value=1)
                    inputs = {"attention_mask": whole, "position_ids": (whole.cumsum(1) - 1).clamp(0)}
                    logits = [model(got.sequences, **inputs).logits[:, 19:24].float() for model in others]
                    self.assert_as_accurate(torch.stack(got.logits, 1), *logits)

    def test_usual_masks_are_never_computed(self):
        ours, _, _ = three_models("gemma2", DECODERS["gemma2"], transformers.AutoModelForCausalLM)
        with unittest.mock.patch.object(transformers.masking_utils, "sdpa_mask", side_effect=AssertionError):
            ours(tokens(), attention_mask=padding(False))
            ours.generate(tokens(), attention_mask=padding(True), max_new_tokens=3)


class OtherMasks(ModelTest):
    def test_gaps_in_the_padding_count_toward_a_window(self):
        kept = padding(False) | padding(True)
        for kind in ("gemma2", "gpt_oss"):
            self.assert_trains(three_models(kind, DECODERS[kind]), input_ids=tokens(), attention_mask=kept)

    def test_chunks_start_after_the_padding(self):
        settings = {**GROUPED, "attention_chunk_size": 6, "moe_layers": [], "intermediate_size_mlp": 64}
        self.assert_trains(three_models("llama4_text", settings), input_ids=tokens(), attention_mask=padding(True))

    def test_wide_heads(self):
        settings = {**GROUPED, "global_head_dim": 512, "sliding_window": 6, "vocab_size_per_layer_input": 50}
        self.assert_trains(three_models("gemma4_text", settings), input_ids=tokens(), attention_mask=padding(True))

    def test_keys_chosen_by_indices(self):
        q, k, v = randn(3, 2, 4, 20, 16)
        indices = torch.rand(2, 20, 20, device=DEVICE).topk(5).indices
        visible = (indices[:, None, :, :, None] == torch.arange(20, device=DEVICE)).any(3)
        out, _ = transformers.AttentionInterface()["kerf"](None, q, k, v, None, indices=indices)
        assert_attends(out, *(tensor.transpose(1, 2) for tensor in (q, k, v)), visible=visible)

    def test_a_position_bias(self):
        settings = {"d_model": 64, "d_kv": 16, "d_ff": 64, "num_layers": 2, "num_heads": 4, "dropout_rate": 0.0}
        inputs = {"input_ids": tokens(), "decoder_input_ids": tokens(), "attention_mask": padding(False)}
        self.assert_trains(three_models("t5", {**settings, "vocab_size": 50}), **inputs)

    def test_a_model_that_attends_by_itself_gets_the_eager_mask(self):
        ours, _, naive = three_models("bloom", TEXT)
        inputs = {"input_ids": tokens(), "attention_mask": padding(True)}
        self.assertTrue(torch.equal(ours(**inputs).last_hidden_state, naive(**inputs).last_hidden_state))

    def test_a_compiled_model_is_one_graph(self):
        ours, *others = three_models("gemma2", DECODERS["gemma2"])
        ours.compile(fullgraph=True, backend="aot_eager")
        self.assert_trains((ours, *others), input_ids=tokens(), attention_mask=padding(True), use_cache=False)
