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

    @classmethod
    def __torch_dispatch__(cls, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        args, kwargs = tree_map_only(cls, cls.value, (args, kwargs or {}))
        return function(*args, **kwargs)
