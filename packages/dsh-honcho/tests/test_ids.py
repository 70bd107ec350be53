"""Ids are stored and sent, so these vectors never change."""

import pytest

from dsh_honcho import InputError, Scope, delivery_id, name_key, source_id

SCOPE = Scope("dsh", "user", "billing")
SOURCE = "b3bfb564fb4777dab48fe3b77fede6a45db20df050099fa91f5d8bdf06c0580a"
DELIVERY = "5fb6889f8aad4ea2d4c824530caabdc685a5ecdf0607bad846e8f6dd5bb651cf"


def test_vectors():
    assert name_key("abc") == "xj4bnp4pahh6uqkbidpf3lrceoyagyndsylxvhfucd7wd4qacwwq"
    assert source_id(SCOPE, "s1", "t1", "user") == SOURCE
    assert delivery_id(SCOPE, [SOURCE]) == DELIVERY


def test_fields_cannot_run_into_each_other():
    assert source_id(SCOPE, "a", "bc", "user") != source_id(SCOPE, "ab", "c", "user")


def test_any_name_gives_a_short_valid_distinct_key():
    keys = {name_key(name) for name in ("x" * 149 + "a", "x" * 149 + "b", "项目甲", "项目乙")}
    assert len(keys) == 4
    assert all(len(key) == 52 and key.isascii() and key.isalnum() for key in keys)


@pytest.mark.parametrize("project", ["", "*", "a b", "项目", "a/b", "a\n", "x" * 513])
def test_a_bad_id_is_refused_not_converted(project):
    with pytest.raises(InputError) as refusal:
        Scope("dsh", "user", project)
    assert refusal.value.code == "invalid_id"
