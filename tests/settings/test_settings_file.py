"""YAML as people type it, also in `env_kwargs`, whose values no annotation converts."""

import pytest

from rcrc_keras.errors import InputError
from rcrc_keras.settings.reading import read_assignments, read_settings


@pytest.mark.parametrize(
    ("text", "value"),
    [
        *[(text, 0.001) for text in ("1e-3", "1.0e-3", "0.001", "+.1E-2")],
        *[(text, 10) for text in ("10", "010", "1_0", "0xA")],
        ("08", 8),
        ("-.5", -0.5),
        ("'1e-3'", "1e-3"),
        ("1:30", "1:30"),
        ("1.2.3", "1.2.3"),
    ],
)
def test_numbers_mean_what_they_look_like(text, value):
    found = read_assignments([f"env_kwargs={{g: {text}}}"])["env_kwargs"]["g"]
    assert (found, type(found)) == (value, type(value))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("seed: 1  # réglé".encode("cp1252"), "Save it as UTF-8"),
        ("seed:\xa01\nsigma: 1".encode(), "no-break space"),
        (b"seed: !!bool 7", "not valid YAML"),
        (b"seed: !!timestamp 7", "not valid YAML"),
        (b"seed: !!map [1]", "not valid YAML"),
        (b"seed: " + b"9" * 50_000, "not valid YAML"),
        (b"a: &a [x, x]\nb: &b [*a, *a]\nc: {<<: *b}", "aliases"),
    ],
    ids=lambda value: value[:16],
)
def test_what_cannot_be_read_is_refused_in_words(tmp_path, data, message):
    (tmp_path / "mes réglages.yaml").write_bytes(data)
    with pytest.raises(InputError, match=message):
        read_settings(tmp_path / "mes réglages.yaml")
