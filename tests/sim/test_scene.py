import mujoco
import numpy as np
import pytest

from pcloud import InputError
from pcloud.sim import SCENES, Scene


@pytest.mark.parametrize(("file", "hand"), [("rod.xml", None), ("tabletop.xml", "right/palm")])
def test_the_hand_moves_as_one_by_the_shifts_that_it_is_given(file, hand):
    scene = Scene(SCENES / file, 512, hand=hand)
    if hand:  # from stretched arms, which are singular
        for _ in range(5):
            scene.step([0.8, 1.2, 0.1, 0, 0, 0, 0.8, -1.6, 0.1, 0, 0, 0])
    start = scene.positions()
    for shift in [[0.005, -0.01, 0.004]] * 5 + [[0, 0, 0]] * 2:
        now = scene.move(shift)
    assert scene.hand.sum() > 10 and (scene.kinds[scene.hand] == 2).all()
    np.testing.assert_allclose(now[scene.hand], start[scene.hand] + [0.025, -0.05, 0.02], atol=0.002)
    if hand:
        other = scene.rows("left/finger_a")
        np.testing.assert_allclose(now[other], start[other], atol=0.002)


def test_a_real_arm_brings_its_jaw_where_it_is_told(real_data):
    spec = mujoco.MjSpec.from_file(str(next((real_data / "robots" / "so101").glob("*.urdf"))))
    spec.meshdir = str(real_data / "robots" / "so101" / spec.meshdir)
    for joint in spec.joints:
        joint.armature = 0.03
        spec.add_actuator(target=joint.name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
    spec.option.disableflags = mujoco.mjtDisableBit.mjDSBL_CONTACT
    spec.compile()
    spec.to_file("so101.xml")
    scene = Scene("so101.xml", 512)
    jaw = scene.bodies == scene.bodies.max()
    start = scene.positions()[jaw].mean(0)
    for shift in [[-0.01, 0, -0.01]] * 5 + [[0, 0, 0]] * 4:
        now = scene.move(shift)
    np.testing.assert_allclose(now[jaw].mean(0) - start, [-0.05, 0, -0.05], atol=0.003)


def test_a_reset_repeats_and_bad_arguments_are_refused():
    scene = Scene(SCENES / "rod.xml", 256, seed=2)
    start = scene.positions()
    scene.move([0.02, 0, 0])
    np.testing.assert_array_equal(scene.reset(2), start)
    assert scene.objects == ["box"] and (scene.rows("box") == (scene.kinds == 0)).all()
    for call, message in [
        (lambda: scene.rows("cup"), "choose among box"),
        (lambda: scene.move([1, 2]), "3 finite numbers"),
        (lambda: scene.step([1]), "0 finite numbers"),
        (lambda: Scene(SCENES / "rod.xml", hand="box"), "on no robot"),
    ]:
        with pytest.raises(InputError, match=message):
            call()
