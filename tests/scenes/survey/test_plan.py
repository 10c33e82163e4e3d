import numpy as np
import pytest

from pcloud.scenes.survey.neighbours import Footprint, surveys_among
from pcloud.scenes.survey.plan import MARGIN_CELLS, cell_ids, cells_of, plan_tiles


def field_of_cells(columns, rows):
    return np.array(list(np.ndindex(columns, rows))) - 7


@pytest.mark.parametrize("most", [1, 900, 5000])
def test_each_cell_is_in_one_core_and_tiles_keep_their_size(most):
    cells = np.vstack([field_of_cells(40, 25), [[10**8, -(10**8)]]])
    counts = np.random.default_rng(0).integers(1, 20, len(cells))
    tiles = plan_tiles(cells, counts, most)
    assert (sum(tile.core.holds(cells).astype(int) for tile in tiles) == 1).all()
    for tile in tiles:
        core = tile.core.holds(cells)
        assert tile.points == counts[tile.context.holds(cells)].sum()
        assert tile.context.holds(cells[core]).all()
        assert tile.points <= most or core.sum() == 1


def test_an_even_survey_gets_few_square_tiles_with_whole_margins():
    cells = field_of_cells(64, 64)
    tiles = plan_tiles(cells, np.ones(len(cells), int), 1500)
    assert [tile.points for tile in tiles] == [(32 + MARGIN_CELLS) ** 2] * 4
    assert len(plan_tiles(cells, np.ones(len(cells), int), len(cells))) == 1


def test_the_plan_depends_on_the_counts_alone():
    cells = field_of_cells(30, 50)
    counts = np.random.default_rng(0).integers(1, 20, len(cells))
    whole = plan_tiles(cells, 2 * counts, 6000)
    twice = plan_tiles(np.vstack([cells[::-1], cells]), np.concatenate([counts[::-1], counts]), 6000)
    np.testing.assert_equal(whole, twice)


def test_neighbours_join_and_copies_and_far_files_stay_apart():
    xy = np.random.default_rng(0).uniform(0, 200, (20_000, 2))
    slanted = xy[:, 0] < xy[:, 1]
    parts = [xy[slanted], xy + 5000, xy[~slanted], np.add(xy, [205, 0]), xy - 900, xy[::2] - 890]
    footprints = [Footprint(part.min(0), part.max(0), cell_ids(cells_of(part, 7.5))) for part in parts]
    assert surveys_among(footprints, 30) == ([[0, 2, 3], [1], [4], [5]], [4, 5])
