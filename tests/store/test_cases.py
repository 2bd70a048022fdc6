"""Changes to a raw or a stored table that the names and sizes of its parts do not show."""

from tests.support.cases import each_case, play


@each_case("store_cases")
def test_case(case, ch, tmp_path):
    play(case, ch, tmp_path)
