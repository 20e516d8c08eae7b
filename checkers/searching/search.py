"""The search for a claim's smallest exact counterexample."""

from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace
from itertools import islice, product

from ...models import InputError
from ...models.display import Displayed
from ...models.interrupts import heeding_ctrl_c
from ..claims.declaration import Claim
from ..claims.domain import size_of
from ..claims.judging import Witness, arguments, judge
from ..verdicts import Verdict
from .climbing import Round, Tally, run_round
from .confirming import Counterexample, tidied
from .pools import WorkersLost
from .schedule import Schedule, round_cases, usual_cases
from .shrinking import measure, smaller_counterexamples
from .workers import THIS_PROCESS, Workers, tallies

GRACE = 4  # Rounds from a failure in floats alone, in the hope of an exact one.
RETRIES = 8  # Rounds at each smaller size, in the hope of a smaller counterexample than shrinking gave.
RIVALS = 3  # Of the counterexamples that those rounds find at one size, only the first few are shrunk.
RETRIED_SIZES = 12  # The smallest sizes only, so that this last step stays short for a claim about large MDPs.


@dataclass(frozen=True, eq=False)
class Search(Displayed):
    claim: Claim = field(repr=False)
    seed: int
    cases: int  # Tried until the first failure, or in all.
    valid: int  # Of those, how many met the hypotheses.
    witness: Witness | None
    tightest: Witness | None  # If there is no witness, the case with the least slack, in floats.
    interrupted: bool = False
    doubtful: int = 0  # Cases that failed in floats, but neither exactly nor by a clear margin.
    lost: str = ""  # Why the workers could not finish, if they could not.
    unsettled: str = ""  # Why a doubtful case could not be judged exactly, if one could not.
    undefined: int = 0  # Cases that missed no hypothesis, but had a NaN side or nothing to compare.
    unbatched: str = ""  # Why the claim ran one case at a time, if it found nothing and did so: a line and a cause.
    continuing: Verdict | None = None  # For tasks that never end, if the witness is one that can.

    @property
    def found(self) -> bool:
        return self.witness is not None

    @property
    def verdict(self) -> Verdict:
        opposite = self.claim.opposite
        if self.witness:
            return Verdict.SUSPECTED if self.witness.inexact else Verdict.WITNESSED if opposite else Verdict.REFUTED
        return Verdict.TESTED if self.valid and not (opposite or self.lost) else Verdict.UNDECIDED


class SearchIncomplete(RuntimeError):
    """The workers were lost before any counterexample was found. `result` has what they had covered."""

    def __init__(self, result: Search) -> None:
        super().__init__(f"the search of {result.claim.name} stopped after {result.cases:,} cases: {result.lost}")
        self.result = result


def run_search(
    claim: Claim,
    seed: int,
    cases: int | None = None,
    workers: Workers = THIS_PROCESS,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Search:
    """If the counterexample is a task that can end, the tasks that never do are searched too."""
    result = search_as_declared(claim, seed, cases, workers, progress)
    if result.interrupted or not (narrower := never_ending(result.witness)):
        return result
    try:
        other = search_as_declared(narrower, seed, cases, workers, progress, shrinks=False)
    except SearchIncomplete:
        return result
    return replace(result, interrupted=True) if other.interrupted else replace(result, continuing=other.verdict)


def never_ending(witness: Witness | None) -> Claim | None:
    """The witness's claim for tasks that never end, if the witness leaves that open."""
    return witness.claim.continuing if witness and witness.mdp.ends.any() and not witness.step else None


def search_as_declared(
    claim: Claim,
    seed: int,
    cases: int | None = None,
    workers: Workers = THIS_PROCESS,
    progress: Callable[[int, int], None] = lambda done, total: None,
    shrinks: bool = True,
) -> Search:
    """Run rounds until one finds a counterexample or `cases` have been tried, and then shrink what was found."""
    total = claim.cases if cases is None else cases
    if not (total is None or (isinstance(total, int) and total > 0)) or seed < 0:
        raise InputError(f"cases must be a positive whole number, and the seed not negative; got {total} and {seed}")
    schedule, unbatched = Schedule(claim, seed, total), ""
    tally, interrupted, lost, best, grace = Tally(), False, "", None, GRACE
    try:
        with heeding_ctrl_c():
            try:
                with closing(tallies(claim, schedule, workers)) as results:
                    for result in results:
                        tally += result
                        grace -= bool(tally.found)
                        if tally.found and (tally.found.ends_the_search or not grace):
                            break
                        progress(tally.cases, schedule.total)
                        unbatched = schedule.batching.obstacle
            except WorkersLost as error:
                lost = str(error)
            if tally.found and shrinks:
                for best in _ever_smaller(claim, tally.found, seed):  # noqa: B007  An interrupt keeps the last one.
                    pass
    except KeyboardInterrupt:
        interrupted = True
    if best := best or tally.found:
        return Search(claim, seed, tally.cases, tally.valid, _replayed(claim, best), None, interrupted, lost=lost)
    # A claim that has killed its workers is not run here, only to show the tightest case.
    tightest = tidied(claim, tally.tightest) if tally.tightest and tally.valid and not lost else None
    caveats = tally.doubtful, lost, tally.unsettled, tally.undefined, unbatched
    covered = Search(claim, seed, tally.cases, tally.valid, None, tightest, interrupted, *caveats)
    if lost:
        raise SearchIncomplete(covered)
    return covered


def _ever_smaller(claim: Claim, best: Counterexample, seed: int) -> Iterator[Counterexample]:
    """Shrink. Shrinking stops where no single change helps, so then search afresh at that size and below."""
    for best in smaller_counterexamples(claim, best):  # noqa: B020
        yield best
    if best.is_over_budget:  # Every rival would use up a whole budget too.
        return
    # All the retries then cost less than a search.
    cases = round_cases(claim, usual_cases(claim) // 128, claim.batched)
    sizes = product(*(range(low, high + 1) for low, high in (claim.domain.states, claim.domain.actions)))
    for size in [size for size in sizes if size <= size_of(best.case)][:RETRIED_SIZES]:
        plans = (Round((seed, retry, *size), cases, size, plain=retry % 2 == 0) for retry in range(RETRIES))
        rivals = (found for plan in plans if (found := run_round(claim, plan).found))
        for rival in islice(rivals, RIVALS):
            if size > size_of(best.case):
                return
            *_, shrunk = rival, *smaller_counterexamples(claim, rival)
            if measure(shrunk) < measure(best):
                yield (best := shrunk)
        if size >= size_of(best.case):
            return


def _replayed(claim: Claim, found: Counterexample) -> Witness:
    first, second = (judge(claim, *arguments(claim, found.case)) for _ in range(2))
    if not (first and second and first.breaks and repr((first.lhs, first.rhs)) == repr((second.lhs, second.rhs))):
        raise InputError(
            f"the claim {claim.name} failed on a case, but gives another answer when that case is run again. "
            "It must not draw random numbers or keep state: take what varies as an input."
        )
    return first
