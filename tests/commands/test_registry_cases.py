"""Folders with several chains, proxies and aliases, and the rows that each must give."""

from tests.support.cases import each_case, play


@each_case("registry_cases")
def test_case(case, ch, tmp_path):
    play(case, ch, tmp_path)
