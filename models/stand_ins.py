"""Letting an object stand in for an MDP or an array in a call of a solver, as NumPy's `__array_function__` does."""

from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")


class StandIn:
    """The tracer's symbolic MDPs and arrays are these."""

    def stand_in(self, function: Callable[..., Any], /, *given: Any, **named: Any) -> Any:
        """The result of a call that has this object among its arguments."""
        raise NotImplementedError


def accepts_stand_ins(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    @wraps(function)
    def dispatch(*given: Parameters.args, **named: Parameters.kwargs) -> Result:
        for x in (*given, *named.values()) if named else given:
            if isinstance(x, StandIn):
                return x.stand_in(dispatch, *given, **named)
        return function(*given, **named)

    return dispatch
