"""A patch gives back the text that it was made from."""

import random

from appalens.policy.drafts.patch import patch, patched

LINES = ["a = 1\n", "b = 2\r\n", "\n", "@@ -1 +1 @@\n", "-- x\n", "+y\n", "\\ z\n", "c = 'é\u2028'\n"]


def test_a_patch_of_random_texts_gives_the_new_one():
    chance = random.Random(4)
    for _ in range(300):
        old = chance.choices(LINES, k=chance.randrange(40))
        new = [
            chance.choice(["", chance.choice(LINES) + line]) if chance.random() < 0.1 else line
            for line in old
        ]
        old_text, new_text = ("".join(lines) + chance.choice(["", "end"]) for lines in (old, new))
        assert patched(old_text, patch("appa.toml", old_text, new_text)) == new_text
