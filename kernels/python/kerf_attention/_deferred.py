"""A tensor that is computed when it is first used, for large ones that most callers only pass along."""

from collections.abc import Callable, Sequence
from typing import Any, cast

import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only


class Deferred(Tensor):
    compute: Callable[[], Tensor]
    computed: Tensor | None = None
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(
        cls, shape: Sequence[int], dtype: torch.dtype, device: torch.device, compute: Callable[[], Tensor]
    ) -> "Deferred":
        tensor = cast(Deferred, Tensor._make_wrapper_subclass(cls, shape, dtype=dtype, device=device))
        tensor.compute = compute
        return tensor

    def value(self) -> Tensor:
        if self.computed is None:
            self.computed = self.compute().contiguous()
        return self.computed

    # These do not reach the dispatcher.
    def tolist(self) -> Any:
        return self.value().tolist()

    def numpy(self, *, force: bool = False) -> Any:
        return self.value().numpy(force=force)

    def __deepcopy__(self, memo: Any) -> Tensor:
        return self.value().clone()

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self.value().__reduce_ex__(protocol)  # type: ignore[no-untyped-call]

    @classmethod
    def __torch_dispatch__(cls, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        args, kwargs = tree_map_only(cls, cls.value, (args, kwargs or {}))
        return function(*args, **kwargs)
