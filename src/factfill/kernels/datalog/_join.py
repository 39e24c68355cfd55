"""Finding the values that satisfy a list of atoms, by backtracking over the graph's index."""

from typing import NamedTuple

import numpy as np

from ...compiling import inline, kernel
from ...store import Graph
from ...store._bisection import locate_one

# What a step does: find a fact, find none, try each entity of a list, or compare two values.
MATCH, LACK, EACH, DIFFER, REACH, BELOW = range(6)
# What an argument is: `_`, a variable from an earlier step, a new one, or that new one again.
IGNORED, GIVEN, BINDS, REPEATS = range(4)
_KIND, _SLOT, _ARITY = range(3)
_NEXT, _STOP, _ENTRY = range(3)
_UNREAD = -1  # as an entry: the step has one match or none, and no link has to be read for it


class Plan(NamedTuple):
    """The steps of a join, in order. A MATCH or a LACK has at least one GIVEN argument."""

    steps: np.ndarray  # [steps, 3]: kind, first slot, arity; for EACH: kind, a span of `listed`
    variables: np.ndarray  # [steps, arguments]
    modes: np.ndarray  # [steps, arguments]
    listed: np.ndarray
    wanted: np.ndarray  # the variables to return
    deciding: int  # the steps that bind those; the later ones need to succeed only once


def join(
    graph: Graph, plan: Plan, rows: np.ndarray, most_found: int, most_steps: int
) -> tuple[int, np.ndarray, int]:
    """Solve the plan under each row of values, for as many whole rows as the limits allow.

    Returns the number of rows that were done, their solutions, and the steps taken. A solution is
    the index of its row, and then the values of the wanted variables.
    """
    found = np.empty((most_found, 1 + len(plan.wanted)), np.int32)
    values, cursors = np.empty(rows.shape[1], np.int32), np.empty((len(plan.steps), 3), np.int64)
    done, count, steps = _join(graph, plan, rows, found, most_steps, values, cursors)
    return done, found[:count], steps


@inline
def _start_matching(
    graph: Graph, plan: Plan, step: int, values: np.ndarray, cursor: np.ndarray
) -> None:
    """Point the cursor at the links of the smallest group that a given argument has."""
    arity, smallest, others = plan.steps[step, _ARITY], -1, -1
    cursor[_NEXT] = cursor[_STOP] = 0
    for position in range(arity):
        others += plan.modes[step, position] != IGNORED
        if plan.modes[step, position] != GIVEN:
            continue
        entity = values[plan.variables[step, position]]
        if entity < 0:
            return
        if arity == 2 and smallest >= 0:  # the links of a pair's group are sorted
            start, stop = graph.group_links[smallest], graph.group_links[smallest + 1]
            cursor[_STOP] = locate_one(graph.link_entity, start, stop, entity) >= 0
            cursor[_ENTRY] = _UNREAD
            return
        start, stop = graph.entity_groups[entity], graph.entity_groups[entity + 1]
        group = locate_one(graph.group_slot, start, stop, plan.steps[step, _SLOT] + position)
        if group < 0:
            return
        if smallest < 0 or graph.group_size[group] < graph.group_size[smallest]:
            smallest, cursor[_ENTRY] = group, position
    if others:
        cursor[_NEXT], cursor[_STOP] = graph.group_links[smallest], graph.group_links[smallest + 1]
    else:
        cursor[_STOP], cursor[_ENTRY] = 1, _UNREAD


@inline
def _next_match(
    graph: Graph, plan: Plan, step: int, values: np.ndarray, cursor: np.ndarray
) -> bool:
    """Move on to the next fact that agrees with the values, and bind its new variables."""
    arity, entry = plan.steps[step, _ARITY], cursor[_ENTRY]
    while cursor[_NEXT] < cursor[_STOP]:
        link, agrees, binds = cursor[_NEXT], True, False
        for position in range(arity * (entry != _UNREAD)):
            mode, variable = plan.modes[step, position], plan.variables[step, position]
            if position != entry and mode != IGNORED:
                entity = graph.link_entity[link + position - (position > entry)]
                if mode == BINDS:
                    values[variable], binds = entity, True
                agrees &= values[variable] == entity
        cursor[_NEXT] += max(1, arity - 1)
        if agrees:
            cursor[_STOP] *= binds  # without a new variable, a second match would add nothing
            return True
    return False


@kernel
def _join(
    graph: Graph,
    plan: Plan,
    rows: np.ndarray,
    found: np.ndarray,
    most_steps: int,
    values: np.ndarray,
    cursors: np.ndarray,
) -> tuple[int, int, int]:
    count = steps = 0
    for row in range(len(rows)):
        for variable in range(len(values)):
            values[variable] = rows[row, variable]
        before, step, entering = count, 0, True
        while step >= 0:
            if count == len(found) or steps > most_steps:
                return row, before, steps
            if step == len(plan.steps):
                found[count, 0] = row
                for i, variable in enumerate(plan.wanted):
                    found[count, 1 + i] = values[variable]
                count, step, entering = count + 1, plan.deciding - 1, False
                continue
            kind, cursor, variables = plan.steps[step, _KIND], cursors[step], plan.variables[step]
            if kind == DIFFER:
                holds = entering and values[variables[0]] != values[variables[1]]
            elif kind > DIFFER:
                holds = entering and (values[variables[0]] < values[variables[1]]) == (
                    kind == BELOW
                )
            elif kind == EACH:
                cursor[_NEXT] = plan.steps[step, 1] if entering else cursor[_NEXT] + 1
                holds = cursor[_NEXT] < plan.steps[step, 2]
                values[variables[0]] = plan.listed[cursor[_NEXT]] if holds else -1
            elif kind == LACK and not entering:
                holds = False
            else:
                if entering:
                    _start_matching(graph, plan, step, values, cursor)
                first = cursor[_NEXT]
                holds = _next_match(graph, plan, step, values, cursor) != (kind == LACK)
                steps += max(0, cursor[_NEXT] - first - 1)
            step, entering, steps = step + (1 if holds else -1), holds, steps + 1
    return len(rows), count, steps
