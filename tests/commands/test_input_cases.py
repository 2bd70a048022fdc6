"""Files and calls in the forms in which people have them."""

from tests.support.cases import each_case, play


@each_case("input_cases")
def test_case(case, ch, tmp_path):
    play(case, ch, tmp_path)
