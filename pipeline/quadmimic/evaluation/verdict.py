"""The two questions of a report: does the student match its teacher, and are the classical controllers beaten?"""

import math
import textwrap
from collections import Counter
from typing import NamedTuple

from quadmimic.control.geometric.controller import GeometricControl
from quadmimic.control.neural.controller import NNControl
from quadmimic.control.pid.controller import DSLPIDControl
from quadmimic.evaluation import scoreboards
from quadmimic.evaluation.lineup import BEST_PID, yardsticks_of
from quadmimic.evaluation.measures import measure
from quadmimic.evaluation.origins import Origin
from quadmimic.evaluation.results import Findings, Results
from quadmimic.evaluation.scoreboards import headline_cell, headline_labels
from quadmimic.evaluation.tables import TERMINAL_WIDTH, Cell, Table

LIKENESS = ("step", "sweep", "lemniscate")  # the scenarios on which a student is held to its teacher
MATCH = 1.1  # times the teacher's score
RESOLUTION = {"m": 1e-4}  # by unit; scores nearer than this tie
CLASSICAL = (DSLPIDControl, GeometricControl)
YES, PARTLY, NO, OPEN = "Yes.", "Partly.", "No.", "Not measured."
WIN, TIE, LOSS = "win", "tie", "loss"


class Answer(NamedTuple):
    question: str
    word: str
    reason: str
    table: Table | None = None
    featured: tuple[str, ...] = ()  # the controllers that it turns on


def answers(results: Results) -> tuple[Answer, Answer]:
    return _imitation(results), _contest(results)


def terminal_summary(results: Results) -> str:
    """One screen: a table of the scenarios, what to beware of, and the two answers."""
    imitation, contest = answers(results)
    table = contest.table or scoreboards.headlines(results, imitation.featured or None)
    rows = [[each._replace(interval=None) for each in row] for row in table.rows]
    lines = [*results.lineup.notes, *(f"{each.question} {each.word} {each.reason}" for each in (imitation, contest))]
    text = "\n".join(textwrap.fill(line, TERMINAL_WIDTH) for line in lines)
    return f"{Table(table.header, rows, table.labels)}\n\n{text}" if rows else text


def _origin(results: Results, name: str) -> Origin | None:
    controller = results.lineup.rigs[results.lineup.groups.get(name, [name])[0]].controller
    return Origin.of(controller.model.design) if isinstance(controller, NNControl) else None


def _entrants(results: Results) -> list[str]:
    """The user's controllers, with each group of seeds in place of its members."""
    grouped = {name for members in results.lineup.groups.values() for name in members}
    return [name for name in results.shown if name not in grouped and name not in results.lineup.baselines]


def _flown_teacher(results: Results, student: str, teacher: str | None) -> str | None:
    lineup = results.lineup
    rig = lineup.rigs[lineup.groups.get(student, [student])[0]]
    name = {"smooth": BEST_PID, "dslpid": yardsticks_of(rig)[0]}.get(teacher or "", teacher or "")
    return next((each for each in (name, name.rpartition(":")[2]) if each in lineup.distinct), None)


def _imitation(results: Results) -> Answer:
    question = "Does the student match its teacher?"
    origins = {name: its for name in _entrants(results) if (its := _origin(results, name)) and not its.fine_tuned}
    teachers = {name: flown for name, its in origins.items() if (flown := _flown_teacher(results, name, its.teacher))}
    measured = [each for each, _ in scoreboards.with_headlines(results) if each.scenario.name in LIKENESS]
    if not origins:
        return Answer(question, OPEN, "None of these controllers is a network that only imitates.")
    if not teachers:
        named = next(iter(origins.values())).teacher
        remedy = f"Add it with --baselines {BEST_PID if named == 'smooth' else named}." if named else ""
        return Answer(
            question, OPEN, f"Its teacher did not fly here. {remedy}".strip(), featured=(next(iter(origins)),)
        )

    ratios = {name: _worst_ratio(measured, name, teacher) for name, teacher in teachers.items()}
    student = "best" if "best" in ratios else min(ratios, key=ratios.__getitem__)
    featured = (student, teachers[student])
    if not measured:
        return Answer(question, OPEN, f"That takes one of the scenarios {', '.join(LIKENESS)}.", featured=featured)
    ratio, label = ratios[student], results.lineup.label
    if math.isfinite(ratio):
        reason = f"{label(student)} scores at worst {ratio:.2f} × {teachers[student]}; up to {MATCH} is a match."
    else:
        reason = f"{label(student)} or {teachers[student]} has no score for one of {', '.join(LIKENESS)}."
    if len(ratios) > 1:
        reason += f" {sum(each <= MATCH for each in ratios.values())} of the {len(ratios)} students match."

    def row(name: str, text: str, last: Cell) -> list[Cell]:
        return [Cell(text), *(headline_cell(each, name) for each in measured), last]

    rows = [row(name, f"{name} (teacher)", Cell("")) for name in dict.fromkeys(teachers.values())]
    for name in sorted(ratios, key=lambda name: (name != student, ratios[name])):
        text = f"{ratios[name]:.2f}×" if math.isfinite(ratios[name]) else "–"
        rows.append(row(name, label(name), Cell(text, style="best" if ratios[name] <= MATCH else "failed")))
    header = ["controller", *(": ".join(cell.text for cell in headline_labels(each)) for each in measured), "at worst"]
    table = Table(header, rows, metrics=[each.scenario.headline[1] for each in measured if each.scenario.headline])
    return Answer(question, YES if ratio <= MATCH else NO, reason, table, featured)


def _worst_ratio(measured: list[Findings], student: str, teacher: str) -> float:
    """Over the scenarios that the teacher has a score for."""
    pairs = [(headline_cell(each, student).value, headline_cell(each, teacher).value) for each in measured]
    ratios = [math.inf if math.isnan(its) else its / theirs for its, theirs in pairs if theirs > 0]
    return max(ratios, default=math.inf)


def _contest(results: Results) -> Answer:
    lineup, entrants = results.lineup, _entrants(results)
    classical = [name for name in lineup.distinct if isinstance(lineup.rigs[name].controller, CLASSICAL)]
    origins = {name: _origin(results, name) for name in entrants}
    contenders = [name for name, its in origins.items() if (its.fine_tuned if its else name not in classical)]
    contenders = contenders or [name for name in entrants if name in classical and not any(origins.values())]
    subject = "the fine-tuned network" if all(origins[name] for name in contenders) else "your controller"
    question = f"Does {subject} beat the best classical controller?"
    rivals = [
        name
        for name in lineup.distinct
        if name not in contenders and (name in classical or (name in lineup.baselines and not _origin(results, name)))
    ]
    if not contenders:
        return Answer(question, OPEN, "None was scored. `quadmimic finetune` makes one from a student.")
    measured = scoreboards.with_headlines(results)
    if not rivals or not measured:
        lacking = "a scenario with a headline measure" if rivals else "a classical baseline"
        return Answer(question, OPEN, f"That takes {lacking}.", featured=tuple(contenders))

    rows, champions = [], Counter[str]()
    records: dict[str, dict[str, list[str]]] = {name: {WIN: [], TIE: [], LOSS: []} for name in contenders}
    for each, metric in measured:
        champion = max(rivals, key=lambda name: _merit(headline_cell(each, name), metric))
        theirs, cells = headline_cell(each, champion), []
        champions[champion] += 1
        for name in contenders:
            ours = headline_cell(each, name)
            if outcome := _outcome(ours, theirs, metric):
                records[name][outcome].append(each.scenario.name)
            cells.append(ours._replace(style={WIN: "best", LOSS: "failed"}.get(outcome, ours.style)))
        rows.append([*headline_labels(each), *cells, theirs, Cell(champion)])
    header = ["scenario", "measure", *map(lineup.label, contenders), "best classical", "which is"]
    table = Table(header, rows, labels=2, metrics=[metric for _, metric in measured])

    leader = max(contenders, key=lambda name: len(records[name][WIN]) - len(records[name][LOSS]))
    wins, ties, losses = map(len, records[leader].values())
    word = YES if wins > ties + losses else PARTLY if wins and wins >= losses else NO
    reason = " ".join(_record(lineup.label(name), records[name], name == leader) for name in contenders)
    return Answer(question, word, reason, table, (*contenders, champions.most_common(1)[0][0]))


def _record(name: str, record: dict[str, list[str]], in_full: bool) -> str:
    wins, ties, losses = map(len, record.values())
    where = f" ({', '.join(record[LOSS])})" if losses and in_full else ""
    return f"{name} wins {wins} of {wins + ties + losses}, ties {ties} and loses {losses}{where}."


def _merit(cell: Cell, metric: str) -> float:
    return -math.inf if cell.style == "failed" or math.isnan(cell.value) else measure(metric).better * cell.value


def _outcome(ours: Cell, theirs: Cell, metric: str) -> str:
    """Empty where either took no part. Scores tie when they print alike, or when their intervals overlap."""
    if any(math.isnan(each.value) and not each.style for each in (ours, theirs)):
        return ""
    merits = _merit(ours, metric), _merit(theirs, metric)
    (our_low, our_high), (their_low, their_high) = (each.interval or (each.value,) * 2 for each in (ours, theirs))
    near = max(our_low - their_high, their_low - our_high) <= RESOLUTION.get(measure(metric).unit, 0.0)
    if merits[0] == merits[1] or (math.isfinite(sum(merits)) and (near or ours.text == theirs.text)):
        return TIE
    return WIN if merits[0] > merits[1] else LOSS
