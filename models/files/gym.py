"""Gymnasium's toy-text environments, from the table P[s][a] = [(probability, successor, reward, terminated), …].

States and actions keep the environment's numbers, and the MDP is in floats, as the table is.
The start and the time limit lie outside the table.
"""

import inspect
import re
import warnings
from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import Any

from ..errors import InputError, unknown
from ..tables import Row, from_rows
from .gym_wrappers import refuse_changes, wrappers
from .numbers import parse_number
from .reading import Loaded, excerpt, refuse_many_rows

_OPTION = re.compile(r"[,:?&]\s*(\w+)=(\[[^][]*\]|[^][,:?&]*)")


def make_environment(text: str) -> Any:
    """From NAME or NAME,KEY=VALUE,… Only a registered name is made: `gymnasium.make` would import MODULE:NAME."""
    try:
        import gymnasium
    except ImportError:
        raise InputError("this needs Gymnasium, the gym extra of mdpcheck: pip install gymnasium") from None
    name = re.split("[,:?&]", text)[0]
    if (spec := gymnasium.registry.get(name)) is None:
        raise unknown("environment", name, gymnasium.registry)
    if stray := _OPTION.sub("", options := text[len(name) :]):
        raise InputError(f"cannot read {excerpt(stray)}. Options are written as in gym:{name},KEY=VALUE,KEY=[A,B]")
    try:
        with warnings.catch_warnings(action="ignore"):
            maker: Any = spec.entry_point
            maker = gymnasium.envs.registration.load_env_creator(maker) if isinstance(maker, str) else maker
            own = inspect.signature(gymnasium.make).parameters.values()
            known = {x.name: x for x in own if x.default is not x.empty} | dict(inspect.signature(maker).parameters)
            return gymnasium.make(spec, **{key: _option(key, value, known) for key, value in _OPTION.findall(options)})
    except InputError:
        raise
    except Exception as error:  # An environment raises what it likes at a bad option or a missing dependency.
        raise InputError(f"Gymnasium cannot make it: {type(error).__name__}: {error}") from None


def _option(key: str, text: str, known: Mapping[str, inspect.Parameter]) -> Any:
    if key not in known and not any(parameter.kind is parameter.VAR_KEYWORD for parameter in known.values()):
        raise unknown("option", key, known)
    value = _value(text, key)
    is_switch = key in known and isinstance(known[key].default, bool)
    if (is_switch or (key == "disable_env_checker" and value is not None)) and value not in (True, False):
        raise InputError(f"{key} must be true or false; got {excerpt(text)}")  # Any other word would count as true.
    if key == "max_episode_steps" and value not in (None, -1) and not (type(value) is int and value > 0):
        raise InputError(f"{key} must be a whole number above 0, or -1 for no limit; got {excerpt(text)}")
    return value


def _value(text: str, key: str) -> object:
    text = text.strip(" '\"")
    if text.startswith("["):
        return [_value(item, key) for item in text[1:-1].split(",")]
    if re.fullmatch(r"[-+.\d][-+./\deE]*", text):
        number = parse_number(text, key)
        return int(number) if number.denominator == 1 else float(number)
    return {"true": True, "false": False, "none": None}.get(text.lower(), text)


def from_environment(env: Any) -> Loaded:
    core = env.unwrapped
    if hasattr(core, "num_envs"):
        raise InputError(f"{type(core).__name__} is a vector of environments. Load one of them, such as env.envs[0].")
    if not isinstance(getattr(core, "P", None), Mapping | list):
        raise InputError(
            f"{type(core).__name__} has no transition table (env.unwrapped.P). FrozenLake, CliffWalking and Taxi do."
        )
    refuse_changes(env)
    start = getattr(core, "initial_state_distrib", getattr(core, "isd", None))
    limits = [vars(layer).get("_max_episode_steps") for layer in wrappers(env)]  # Of each TimeLimit.
    return from_table(core.P, start, min(filter(None, limits), default=None))


def _items(x: Any) -> Iterable[tuple[Any, Any]]:
    """In the order of the keys if they are numbers, so that v[s] is the value of observation s."""
    if not isinstance(x, Mapping):
        return enumerate(x)
    return sorted(x.items()) if all(isinstance(key, Integral) for key in x) else x.items()


def from_table(table: Any, start: Any = None, time_limit: int | None = None) -> Loaded:
    try:
        rows = [
            Row(str(state), str(action), str(successor), float(chance), float(reward), bool(ends))
            for state, actions in _items(table)
            for action, outcomes in _items(actions)
            for chance, successor, reward, ends in outcomes
        ]
        first = 0 if start is None else {state: chance for state, chance in enumerate(map(float, start)) if chance}
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"P[s][a] must list (probability, successor, reward, terminated): {error}") from None
    refuse_many_rows(len(rows))
    # Of these, `from_rows` keeps the states that have no rows.
    terminal = [str(state) for state, _ in _items(table)] + [row.successor for row in rows if row.ends]
    mdp = from_rows(rows, 1, first, terminal=terminal, exact=False)
    return Loaded(mdp, gamma_defaulted=True, start_defaulted=start is None, time_limit=time_limit)
