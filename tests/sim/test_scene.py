import mujoco
import numpy as np
import pytest

from pcloud import InputError
from pcloud.sim import SCENES, Robot, Scene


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

    for shift in [[0.02, 0, 0]] * 20 + [[0, 0, 0]] * 3:
        edge = scene.move(shift)[jaw].mean(0)
    np.testing.assert_allclose(scene.move([0, 0, 0])[jaw].mean(0), edge, atol=0.001)
    for shift in [[-0.01, 0, 0]] * 5 + [[0, 0, 0]] * 4:
        now = scene.move(shift)
    np.testing.assert_allclose(now[jaw].mean(0) - edge, [-0.05, 0, 0], atol=0.008)


def test_a_robot_covers_its_whole_surface_and_nothing_beside_it(real_data):
    path = next((real_data / "robots" / "so101").glob("*.urdf"))
    model = mujoco.MjModel.from_xml_path(str(path))
    data = mujoco.MjData(model)
    data.qpos[:] = angles = [0.3, 0, 0, 1.5, 0, 0]
    mujoco.mj_forward(model, data)
    eye = np.array([0.15, -0.6, 0.45])
    rays = np.mgrid[-0.1:0.3:0.01, :1, 0:0.3:0.01].reshape(3, -1).T - eye
    depths = np.array([mujoco.mj_ray(model, data, eye, ray, None, 1, -1, None) for ray in rays])
    seen = (eye + depths[:, None] * rays)[depths > 0]
    robot = Robot(path, 64)
    assert len(seen) > 100 and seen[:, 2].min() < 0.02 and robot.covers(seen, angles).all()
    assert not robot.covers(seen - [0, 0.2, 0], angles).any()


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
