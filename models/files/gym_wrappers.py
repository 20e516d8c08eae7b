"""Whether an environment still does what its table P says. Only what is known to leave it so is accepted."""

from typing import Any

from ..errors import InputError

# These check, record, draw, cut an episode short, or show the same state in another way. They are matched by package
# and name, so that none of the packages has to be imported.
_GYM_WRAPPERS = (
    "Wrapper TimeLimit OrderEnforcing PassiveEnvChecker Autoreset AutoResetWrapper RecordEpisodeStatistics RecordVideo "
    "RenderCollection HumanRendering AddWhiteNoise ObstructView FlattenObservation FrameStackObservation "
    "TimeAwareObservation"
)
_HARMLESS = {(package, name) for package in ("gymnasium", "gym") for name in _GYM_WRAPPERS.split()}
_HARMLESS.add(("stable_baselines3", "Monitor"))


def wrappers(env: Any) -> list[Any]:
    """From the outermost in."""
    layers, core = [], env.unwrapped
    while env is not core and env is not None:
        layers.append(env)
        env = getattr(env, "env", None)
    return layers


def refuse_changes(env: Any) -> None:
    for layer in wrappers(env):
        if not _is_harmless(layer):
            raise InputError(
                f"the table does not show what {type(layer).__name__} changes. "
                "For the MDP without this wrapper, load env.unwrapped."
            )
    core = env.unwrapped
    if getattr(core, "fickle_passenger", False):
        raise InputError("the fickle passenger is not in Taxi's transition table, so the values would be wrong")
    for method in ("step", "reset"):
        if _is_replaced(core, method):
            raise InputError(
                f"{type(core).__name__} replaces the {method}() that it inherits, and the table does not show what "
                "that changes. If the table is still right, load env.unwrapped.P and give the start."
            )


def _name(cls: type) -> tuple[str, str]:
    return cls.__module__.partition(".")[0], cls.__name__


def _is_harmless(layer: object) -> bool:
    """Whether it is a harmless wrapper, or a subclass of one that acts in the same way."""
    known = next((cls for cls in type(layer).__mro__ if _name(cls) in _HARMLESS), None)
    return known is not None and all(
        getattr(getattr(layer, method), "__func__", None) is getattr(known, method)
        for method in ("step", "reset", "observation")
        if hasattr(known, method)
    )


def _is_replaced(core: object, method: str) -> bool:
    """Whether a subclass, or the object itself, replaces a working version of the method."""
    owners = [core, *(cls for cls in type(core).__mro__ if _name(cls) not in (("gymnasium", "Env"), ("gym", "Env")))]
    versions = [getattr(owner, "__dict__", {}).get(method) for owner in owners]
    return sum(version is not None and not _is_placeholder(version) for version in versions) > 1


def _is_placeholder(function: object) -> bool:
    names = getattr(getattr(function, "__code__", None), "co_names", ())
    return getattr(function, "__isabstractmethod__", False) or names == ("NotImplementedError",)
