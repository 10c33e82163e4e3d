"""Rules without a model. They reach their pushes by the planner's own ways."""

import numpy as np

from pcloud.planning.contacts import Pusher

LEVER = 0.75  # of the way from an object's middle to its end: where a push turns it


def push(pusher: Pusher, aim: complex, way: complex, speed: float, gap: float) -> np.ndarray:
    """The actions of a push through a place, as long as `way` and the gap; none if it cannot be reached."""
    place = np.array([[aim.real, aim.imag]]) - pusher.middle
    found = pusher.strokes(place, np.angle([way]), np.array([speed]))
    if not found:
        return np.zeros((0, pusher.actions))
    frames = int(np.ceil((abs(way) + gap) / speed))
    actions, _, allowed = pusher.path(found[0]._replace(speed=(abs(way) + gap) / frames), frames)
    return np.vstack([pusher.way(found[0]), actions[allowed]])


def toward_pose(
    pusher: Pusher, points: np.ndarray, target: np.ndarray, speed: float, gap: float, turning: float = 1.0
) -> np.ndarray:
    """Push an end round or the middle along, whichever has farther to go, by at most the object's radius."""
    here, there = points[:, :2] @ [1, 1j], target[:, :2] @ [1, 1j]
    arms, miss = here - here.mean(), there.mean() - here.mean()
    angle = np.angle(np.vdot(arms, there - there.mean()))
    radius = np.abs(arms).max()
    ends = LEVER * arms[np.abs(arms) > 0.8 * radius]
    turns = [
        (end, 1j * angle * end) for end in ends[np.argsort(-(1j * angle * ends * miss.conjugate()).real)]
    ]
    pushes = [*turns, (0, miss)] if turning * abs(angle) * radius > abs(miss) else [(0, miss), *turns]
    for arm, way in pushes:
        actions = push(pusher, here.mean() + arm, way * min(1, radius / abs(way)), speed, gap)
        if len(actions):
            break
    return actions
