"""The two small language models, as litert-torch exports them, and LiteRT-LM's verdict on one."""

from functools import cache

import pytest

from probes.litert_lm import judge
from tests.support import TESTDATA

RECIPES = TESTDATA / "recipes"
CHAT, PARTS = RECIPES / "chat.litertlm", RECIPES / "chat_parts.litertlm"
TEXT, OTHER_TEXT = RECIPES / "text.txt", RECIPES / "other_text.txt"
MAIN = "tf_lite_prefill_decode"

both_layouts = pytest.mark.parametrize("path", [CHAT, PARTS], ids=lambda path: path.stem)

STORIES = OTHER_TEXT.read_text("utf-8").splitlines()


def in_litert_lm(path):
    pytest.importorskip("litert_lm")
    return judge(path, STORIES[:24], max_tokens=128)


original_in_litert_lm = cache(in_litert_lm)
