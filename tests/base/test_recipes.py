import re
import tomllib

import pytest

from quadmimic import QuadmimicError
from quadmimic.base.recipes import NAMED_RECIPES, shipped_names
from quadmimic.training.recipe import Recipe, load_recipe


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[dataset]\nflihgts = 3", "Did you mean 'flights'"),
        ("[datset]", "Did you mean 'dataset'"),
        ("flights = 3", r"belongs under \[dataset\]"),
        ("[dataset]\nflights = -1", "flights must be from 3"),
        ("[dataset]\nflights = 1_000_000_000", "flights must be from 3 to 20000"),
        ("[dataset]\nflights = 20_000", "the limit is"),
        ("[dataset]\ndisturbance = nan", "not nan"),
        ("[dataset]\nflights = true", "a whole number"),
        ("[dataset]\namplitudes = [1]", "must have 4 values"),
        ("[search.space]\nfilters = [9, 3, 1]", "least value first"),
        ("[search]\nfamilies = ['lstn']", "Did you mean 'lstm'"),
        ("extends = 'papr'", "Did you mean 'paper'"),
        ("[dataset", "not valid"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, message):
    (tmp_path / "recipe.toml").write_text(text)
    with pytest.raises(QuadmimicError, match=message):
        load_recipe(tmp_path / "recipe.toml")


def test_letter_case_and_a_byte_order_mark_change_nothing(tmp_path):
    (tmp_path / "a.toml").write_text("[Dataset]\r\nFlights = 12.0\r\nsimulator = 'PyBullet'", encoding="utf-8-sig")
    assert load_recipe(tmp_path / "a.toml") == Recipe().overridden(
        {"dataset": {"flights": 12, "simulator": "pybullet"}}
    )


@pytest.mark.parametrize("name", shipped_names(NAMED_RECIPES, ".toml"))
def test_named_recipes_load_and_change_something(name):
    assert load_recipe(name) != Recipe()


def test_the_editable_recipes_show_every_default(root):
    shown = {}
    for folder in ("dataset", "architectures"):
        text = (root / folder / "recipe.toml").read_text()
        shown |= tomllib.loads(re.sub(r"(?m)^# (\w+ = )", r"\1", text))

    def keys(table):
        return {key: keys(value) if isinstance(value, dict) else None for key, value in table.items()}

    assert Recipe().overridden(shown) == Recipe()
    assert keys(shown) == keys(Recipe().as_table())
