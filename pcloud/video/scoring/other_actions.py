"""Give one episode's robot the motion of another's."""

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import softmax

SAMPLES = 400  # points of each robot that are matched
VOTE = 0.12  # metres: about a gripper's size
BLEND = 0.04


def borrow_motion(own: np.ndarray, other: np.ndarray) -> np.ndarray:
    """A (T, D, 3) script that starts from `own[0]`, and is displaced as `other` is from its first frame.

    The two may be different samples of the robot, if both are ordered by link. Points are matched by their
    place in that order. That is wrong near a link's end and arbitrary within a link, so each point takes
    the median of those that stay near it, and the medians are blended. Hence the robot stays in one piece,
    and a gripper travels as the other does without turning or opening.

    Args:
        own: (T + 1, D, 3). Its later frames only tell which points stay together.
        other: (T + 1, any, 3).
    """
    if not own.size or not other.size:
        return np.repeat(own[:1], len(own) - 1, axis=0)
    places = np.linspace(0, 1, min(own.shape[1], SAMPLES))
    mine, theirs = (np.rint(places * (robot.shape[1] - 1)).astype(int) for robot in (own, other))
    shifts = other[1:, theirs] - other[0, theirs]
    gaps = np.max([cdist(frame, frame[mine]) for frame in own[[0, len(own) // 2, -1]]], axis=0)
    medians = np.stack([np.median(shifts[:, near], axis=1) for near in gaps[mine] <= VOTE], axis=1)
    weights = softmax(-0.5 * (gaps / BLEND) ** 2, axis=1)
    return (own[0] + weights @ medians).astype(np.result_type(own, np.float32))
