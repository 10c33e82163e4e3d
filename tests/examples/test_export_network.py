import runpy
from pathlib import Path


def test_the_saved_program_serves_a_scene_of_another_size(capsys):
    runpy.run_path(Path(__file__).parents[2] / "examples" / "export_network.py")
    assert capsys.readouterr().out == "12800 points, as eager: True\n"
