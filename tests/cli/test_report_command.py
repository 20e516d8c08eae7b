"""`mdpcheck report`: what the page says, and that the commands on it work."""

import html
import re
import shlex
from dataclasses import replace
from pathlib import Path

import pytest

from mdpcheck import checkers
from mdpcheck.checkers import Verdict, audit, verify
from mdpcheck.checkers.experiments import EXPERIMENTS, Experiment
from mdpcheck.checkers.targets import find_entries
from mdpcheck.cli import plots
from mdpcheck.cli.report import page
from mdpcheck.cli.report.typesetting import prose

CLAIMS = '''
from mdpcheck.checkers import at_most, claim
from mdpcheck.models import evaluate

@claim(states=1, actions=2)
def nothing_pays(mdp, policy):
    """No policy earns anything."""
    return at_most(evaluate(mdp, policy).objective, 0)

@claim(states=1, actions=2, batched=True)
def rewards_are_small(mdp):
    return at_most(mdp.rewards, 1)

print("loaded")
'''


def words(markup):
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", markup.rpartition("</style>")[2])).split())


def part(markup, name, end="</section>"):
    return words(markup.split(f'id="{name}"')[1].partition(">")[2].partition(end)[0])


def written():
    return Path("report.html").read_text(encoding="utf-8")


def commands(markup):
    return [
        shlex.split(line)
        for block in re.findall("<pre>(.*?)</pre>", markup, re.DOTALL)
        for line in html.unescape(block).splitlines()
    ]


def test_a_refuted_claim_comes_with_its_kind_its_checked_repair_and_its_arithmetic(mdpcheck):
    assert mdpcheck("report", "tamer.listing", "tamer.myopic") == (0, "Wrote report.html\n", "")
    summary = part(written(), "summary")
    assert re.search("The papers' own claims 1 refuted .* 1 witnessed .* Our repairs and variants 1 proved", summary)
    assert "The E-COACH paper" not in summary  # The headline on TAMER rests on more claims than these.
    assert re.search(
        "Misprint .* The paper: “w ← .* tamer.listing Repair.* proved tamer.listing-mended What stands", summary
    )
    assert "False as stated" not in summary
    assert "Here its sides are 10 < 23/2." in part(written(), "tamer.myopic", "</article>")
    assert not re.search('id="(audits|experiments|unexpected|theorems)"', written())


def test_a_headline_is_shown_only_if_its_claims_bear_it_out():
    findings = verify(["ecoach.theorem2", "ecoach.theorem2-all-states"])
    assert part(page(findings), "summary").startswith("The E-COACH paper The bound of Theorem 2 is false.")
    assert "Theorem 2 is false" not in page([findings[0], replace(findings[1], verdict=Verdict.UNDECIDED)])
    entries = find_entries()
    assert {id for entry in entries for line in entry.headlines for id in line.ids} <= {entry.id for entry in entries}


def test_the_parts_on_coach_link_to_each_other():
    markup = page(verify(["coach.lambda-is-not-gamma", "coach.biased"]), [audit("coach")])
    assert 'href="#audit-1">The audit of COACH' in markup
    assert "Its bias is from λ" in part(markup, "audit-1", "</article>")
    assert 'class="related"' not in page((), [audit("coach")])


def test_a_theorem_is_shown_whole_and_our_variant_apart(mdpcheck):
    mdpcheck("report", "ecoach.theorem2", "ecoach.theorem2-normalised", "ecoach.online-second-order")
    whole = part(written(), "theorem2", "</ul>")
    assert re.search(r"\(proved\) .* identity .* proved \S+-all-states \(ours\).* refuted .* Wδ.* not proved", whole)
    assert re.search("False as stated .* ecoach.theorem2 .* Our own variants .*-normalised", part(written(), "falls"))
    assert "Scope states" in part(written(), "ecoach.online-second-order", "</article>")
    assert set(re.findall('href="#([^"]+)"', written())) <= set(re.findall('id="([^"]+)"', written()))


def test_every_command_on_a_page_runs_and_the_last_makes_the_same_page(mdpcheck):
    Path("my claims.py").write_text(CLAIMS)
    audits = "--audit", "coach", "--lambda", "1/2", "--audit-gamma", "1/2", "--allow", "missing-discount"
    model = "--mdp", "figure2", "--gamma", "3/4", "--exact"
    assert mdpcheck("report", "my claims.py:nothing_pays", "coach.biased", *audits, *model, "--seed", 3).code == 0
    first = written()
    Path("report.html").unlink()
    runs = [(name, mdpcheck(name, *arguments)) for _, name, *arguments in commands(first)]
    codes = [("show", 1), ("replay", 0), ("show", 0), ("replay", 0), ("audit", 0), ("solve", 0), ("report", 0)]
    assert [(name, run.code) for name, run in runs] == codes
    for _, run in (runs[1], runs[3], runs[5]):
        assert run.out.splitlines()[-1] in words(first)
    assert "coach (λ = 1/2) scenario episode exact" in part(first, "audits")
    assert "s0 11.5 left 23/2" in part(first, "model")
    assert written() == first


def test_a_users_failed_claim_opens_the_page(mdpcheck):
    Path("claims.py").write_text(CLAIMS)
    run = mdpcheck("report", "claims.py", "claims.py:nothing_pays")
    assert run.out == "1 of 2 did not get the expected verdict: claims.py:nothing_pays\nWrote report.html\n"
    assert part(written(), "summary").startswith(
        "1 of 2 claims did not get the expected verdict refuted expected tested No policy earns anything."
    )
    assert "claims.py:nothing_pays" not in part(written(), "stands")
    assert "claims.py:rewards_are_small" in part(written(), "stands")
    assert "paper" not in words(written())


def test_the_summary_follows_the_verdicts_and_not_the_ledger():
    listing, mended = verify(["tamer.listing", "tamer.listing-mended"])
    markup = page([replace(listing, verdict=Verdict.UNDECIDED), mended])
    assert "undecided expected refuted" in part(markup, "unexpected")
    assert 'id="falls"' not in markup
    assert "Every verdict is the expected one" not in markup
    markup = page([listing, replace(mended, verdict=Verdict.REFUTED)])
    assert "refuted expected proved tamer.listing-mended What stands Nothing" in part(markup, "falls")
    assert "It repairs" not in markup


@pytest.mark.parametrize(
    ("arguments", "targets", "audits", "experiments"),
    [
        ([], [[]], 2, [False] * len(EXPERIMENTS)),
        (["--quick"], [[]], 2, [True] * len(EXPERIMENTS)),
        (["--no-experiments"], [[]], 2, []),
        (["--audit", "reinforce"], [], 1, []),
        (["--mdp", "figure2"], [], 0, []),
        (["coach.biased", "--experiments"], [["coach.biased"]], 0, [False] * len(EXPERIMENTS)),
    ],
)
def test_what_is_run(mdpcheck, monkeypatch, arguments, targets, audits, experiments):
    verified, ran = [], []
    result = EXPERIMENTS["coach-bias"].run(quick=True, mdps=2, iterations=1)
    monkeypatch.setattr(checkers, "verify", lambda named, *_, **__: verified.append(named) or verify("coach.biased"))
    monkeypatch.setattr(Experiment, "run", lambda *_, quick: ran.append(quick) or result)
    monkeypatch.setattr(plots, "picture", lambda _, narrow: b"")
    assert mdpcheck("report", *arguments).code == 0
    assert (verified, written().count('id="audit-'), ran) == (targets, audits, experiments)
    assert written().count("<img") == len(experiments)
    assert ("the quick versions" in written()) == any(experiments)


def test_the_page_says_what_was_assumed_of_a_file(mdpcheck):
    Path("m.csv").write_text("state,action,next_state,probability,reward,colour\nb,go,a,1,1,red\na,go,b,1,0,blue\n")
    assert mdpcheck("report", "--mdp", "m.csv", "--horizon", 3).code == 0
    model = part(written(), "model")
    assert "gamma = 1 (the default with a horizon)" in model
    assert "Ignored columns: colour Start: b (the first state, by default" in model
    assert "Optimal value from the start: 2" in model


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-o", "claims.py"], "the page claims.py must end in one of .html, .htm"),
        (["-o", "nowhere/r.html"], "cannot write nowhere/r.html"),
        (["--gamma", "0.9"], "--gamma describes an MDP: give --mdp too. The audits' γ is --audit-gamma"),
        (["coach", "--audit-gamma", "0.9"], "--audit-gamma is for an audit: give --audit too"),
        (["--quick", "--no-experiments"], "give --quick or --no-experiments, not both"),
        (["coach.baised"], "Did you mean 'coach.biased'?"),
        (["--audit", "couch"], "Did you mean 'coach'?"),
        (["--audit", "coach", "--episodes", 0], "Invalid value for '--episodes'"),
        (["--mdp", "missing.json"], "missing.json: cannot read it"),
        (["--mdp", ""], "cannot read it"),
    ],
)
def test_bad_input_leaves_the_old_page(mdpcheck, arguments, message):
    Path("report.html").write_text("old")
    run = mdpcheck("report", *arguments)
    assert (run.code, run.out) == (2, "")
    assert message in run.err
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [("report.html", "old")]


def test_prose_is_escaped_before_it_is_typeset_and_linked():
    assert prose("Q^{π2} <b> max_s, see a.b-c or a.b.", {"a.b"}) == (
        'Q<sup>π₂</sup> &lt;b&gt; max<sub>s</sub>, see a.b-c or <a href="#a.b"><code>a.b</code></a>.'
    )
