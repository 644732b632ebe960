"""What a report concludes: which controller to fly, and whether a student matches its teacher."""

import math
import textwrap
from typing import NamedTuple

from quadmimic.evaluation import scoreboards
from quadmimic.evaluation.lineup import BEST_PID, reference_pids
from quadmimic.evaluation.results import Results, ScenarioResults
from quadmimic.evaluation.scoreboards import failure_cell, head_to_head, headline_row, scenario_links
from quadmimic.evaluation.tables import TERMINAL_WIDTH, Cell, Table

AS_SAFE = 0.02  # share of the flights: a controller that fails on no more than this beyond the safest counts as safe
UNRELIABLE = 0.2  # share of the flights: failing on more than this earns no recommendation
IMITATION_SCENARIOS = ("step", "sweep", "lemniscate")  # those on which a student is compared with its teacher
MATCH = 1.1  # times the teacher's score


class Answer(NamedTuple):
    question: str
    word: str
    reason: str
    table: Table
    controllers: list[str]  # those that it is about, the chosen one first


def terminal_summary(results: Results) -> str:
    """One screen: the controllers in order, what to beware of, and the answers."""
    choice = recommendation(results)
    answers = [f"{each.question} {each.word} {each.reason}" for each in (choice, imitation(results)) if each]
    table = choice.table.without(*(title for title, top, *_ in choice.table.columns() if top.style == "prose"))
    return f"{table}\n\n" + "\n".join(textwrap.fill(line, TERMINAL_WIDTH) for line in [*results.lineup.notes, *answers])


def recommendation(results: Results) -> Answer:
    """Of the controllers that fail about as seldom as the safest, the one that does best head to head."""
    failures = {name: results.failures(name) for name in results.contenders}
    shares = {name: its.share if its.flights else math.inf for name, its in failures.items()}
    safe = [name for name, share in shares.items() if share <= min(shares.values()) + AS_SAFE]

    def standing(name: str) -> tuple[float, ...]:
        leads = [head_to_head(results, name, rival).lead for rival in safe if name in safe]
        return name in safe, sum((lead > 0) - (lead < 0) for lead in leads), sum(leads), -shares[name]

    first, *others = order = sorted(shares, key=standing, reverse=True)
    label = results.lineup.label
    drone = "the shipped airframes" if results.only_fleet else results.lineup.first.airframe.name
    question, word = f"Which controller should fly {drone}?", f"{label(first)}."
    if not others:
        question, word = f"How does {label(first)} fly {drone}?", ""
    elif failures[first].share > UNRELIABLE:
        word = f"None is reliable in these scenarios. The best is {word}"
    reasons = [_failures_in_words(results, first)]
    reasons += _rivals_in_words(results, order, safe) if others else []
    if not any(each.scenario.name == "envelope" or each.scenario.any_airframe for each in results.scenarios):
        reasons.append("Add the scenario envelope before you rely on this: a real drone differs from its file.")
    return Answer(question, word, " ".join(filter(None, reasons)), _ranking(results, order), order)


def _failures_in_words(results: Results, name: str) -> str:
    flights, crashed, lost = results.failures(name)
    if not crashed + lost:
        return f"It neither crashed nor was lost in its {flights:,} flight{'s' * (flights > 1)}." if flights else ""
    where = [each.scenario.name for each in results.on_this_drone if each.failures[name].share]
    also = f" and was lost in {lost:,}" if lost else ""
    return f"It crashed in {crashed:,}{also} of its {flights:,} flights (in {', '.join(where)})."


def _rivals_in_words(results: Results, order: list[str], safe: list[str]) -> list[str]:
    """The record against the runner-up, and why the others that win head to head were passed over."""
    (first, second, *rest), label = order, results.lineup.label
    record, shares = head_to_head(results, first, second), {name: results.failures(name).share for name in order}
    safety = "is about as safe" if second in safe else f"fails on {shares[second]:.0%} of its flights"
    where = f" ({', '.join(record.losses)})" if record.losses else ""
    sentences = [f"Against {label(second)}, which {safety}, it {record}{where}."] if any(record) else []
    if winners := [name for name in rest if name not in safe and head_to_head(results, first, name).lead < 0]:
        listed = " and ".join(f"{label(name)} ({shares[name]:.0%} failed)" for name in winners)
        sentences.append(f"It loses head to head to {listed}, but is safer.")
    return sentences


def _ranking(results: Results, order: list[str]) -> Table:
    rows = []
    for name in order:
        record = head_to_head(results, order[0], name)
        tally = Cell("–" if name == order[0] else "{} – {} – {}".format(*map(len, record)))
        fleet = results.failures(name, fleet=True)
        rows.append([
            Cell(results.lineup.label(name), style="best" * (name == order[0] and len(order) > 1)),
            failure_cell(results.failures(name)), Cell("–") if results.only_fleet else failure_cell(fleet),
            tally, scenario_links(record.losses), Cell(scoreboards.purpose(results, name), style="prose"),
        ])  # fmt: skip
    first = results.lineup.label(order[0])
    header = ["controller", "failed flights", "on other airframes", f"{first} wins – ties – loses"]
    table = Table([*header, f"{first} loses in", "what it is for"], rows, labels=6)
    return table.without(*(title for title, *cells in table.columns() if all(each.text == "–" for each in cells)))


def imitation(results: Results) -> Answer | None:
    """None unless a network that only imitates flew beside its teacher, in a scenario that compares them."""
    teachers = {name: teacher for name in results.contenders if (teacher := _teacher_of(results, name))}
    measured = [each for each in results.with_headlines if each.scenario.name in IMITATION_SCENARIOS]
    if not teachers or not measured:
        return None
    ratios = {name: _worst_ratio(measured, name, teacher) for name, teacher in teachers.items()}
    student = "best" if "best" in ratios else min(ratios, key=ratios.__getitem__)
    ratio, teacher, label = ratios[student], teachers[student], results.lineup.label
    if math.isfinite(ratio):
        reason = f"{label(student)} scores at worst {ratio:.2f} × {teacher}; up to {MATCH} is a match."
    else:
        reason = f"{label(student)} or {teacher} has no score for one of {', '.join(IMITATION_SCENARIOS)}."
    if len(ratios) > 1:
        reason += f" {sum(each <= MATCH for each in ratios.values())} of the {len(ratios)} students match."
    if ratio <= MATCH and (share := results.failures(student).share):
        reason += f" A match does not make it safe: it fails on {share:.0%} of its flights."

    names = [*dict.fromkeys(teachers.values()), *sorted(ratios, key=lambda name: (name != student, ratios[name]))]
    labels = [Cell(label(name) if name in ratios else f"{name} (teacher)") for name in names]
    worst = [_ratio_cell(ratios[name]) if name in ratios else Cell("") for name in names]
    header, columns = ["controller"], [labels]
    for scenario, heading, *cells in (headline_row(each, names) for each in measured):
        header.append(f"{scenario.text}: {heading.text}")
        columns.append(cells)
    metrics = [each.headline_metric for each in measured]
    table = Table([*header, "at worst"], list(zip(*columns, worst, strict=True)), metrics=metrics)
    word = "Yes." if ratio <= MATCH else "No."
    return Answer("Does the student match its teacher?", word, reason, table, [student, teacher])


def _teacher_of(results: Results, name: str) -> str | None:
    """The name under which its teacher flew, if it is one of the user's networks and only imitates."""
    lineup = results.lineup
    origin = lineup.origin(name)
    if name in lineup.baselines or origin is None or origin.fine_tuned or not origin.teacher:
        return None
    teacher = {"smooth": BEST_PID, "dslpid": reference_pids(lineup.rig(name))[0]}.get(origin.teacher, origin.teacher)
    return next((each for each in (teacher, teacher.rpartition(":")[2]) if each in lineup.distinct), None)


def _worst_ratio(measured: list[ScenarioResults], student: str, teacher: str) -> float:
    """The largest ratio of the two's scores, over the scenarios in which the teacher has one."""
    pairs = [[cell.value for cell in headline_row(each, [student, teacher])[2:]] for each in measured]
    return max((math.inf if math.isnan(its) else its / theirs for its, theirs in pairs if theirs > 0), default=math.inf)


def _ratio_cell(ratio: float) -> Cell:
    return Cell(f"{ratio:.2f}×" if math.isfinite(ratio) else "–", style="" if ratio <= MATCH else "failed")
