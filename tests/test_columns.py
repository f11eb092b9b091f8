import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from livedialog.formats.columns import decimals, lines, words


@given(st.lists(st.integers(-(10**13), 10**13) | st.integers(-200, 200)), st.integers(0, 6))
def test_decimals_are_written_as_python_writes_them(scaled, places):
    values = np.array(scaled, float) / 10**places
    assert lines(decimals(values, places, "\n")) == "".join(f"{v:.{places}f}\n" for v in values)


def test_what_is_not_a_number_is_empty_and_zero_has_no_sign():
    assert lines(decimals(np.array([np.nan, -1e-9, 0.996, -np.inf]), 2)) == ",0.00,1.00,,"


@given(st.lists(st.text(), min_size=1))
def test_any_words_broadcast_against_numbers(texts):
    table = lines(decimals(np.array([[9], [10]]), 0), words(texts))
    assert table == "".join(f"{number},{text}" for number in (9, 10) for text in texts)
