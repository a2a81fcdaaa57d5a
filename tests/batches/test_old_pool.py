from collections import Counter

from support import rnnlm

from rnnlm.batches.layouts import LikeLengthLayout
from rnnlm.batches.stream import EgStream, Shard
from rnnlm.options.training import train_options
from rnnlm.workdir.inputs import load_vocabulary
from rnnlm.workdir.layout import WorkDir


def words_of_epoch(work, epoch):
    words, options = load_vocabulary(work).words, train_options({"optimizer": "muon"})
    counts = Counter()
    for split in (1, 2, 3, 4):
        for eg in EgStream(work, options, Shard(split, epoch, epoch + 1), LikeLengthLayout):
            counts.update(words[target] for target in eg.minibatch.targets[eg.minibatch.weights > 0])
    return counts


def test_each_epoch_has_all_the_new_text_and_other_old_sentences(tmp_path):
    for name, size in (("old", 400), ("new", 40)):
        (tmp_path / name).mkdir()
        (tmp_path / name / "text.txt").write_text("".join(f"the {name}{number}\n" for number in range(size)))
        (tmp_path / name / "dev.txt").write_text(f"the {name}0\n")
    old, new = tmp_path / "exp_old", WorkDir(tmp_path / "exp_new")
    rnnlm("prepare", "--preset", "tiny", "--min-count", 1, tmp_path / "old", old)
    rnnlm("train", "--num-epochs", 1, old)
    rnnlm("prepare", "--init-from", old, "--min-count", 1, "--old-share", 0.5, tmp_path / "new", new.path)

    seen = set()
    for epoch in range(3):
        counts = words_of_epoch(new, epoch)
        assert [counts[f"new{number}"] for number in range(40)] == [1] * 40
        old_words = {word for word in counts if word.startswith("old")}
        assert len(old_words) == 40 and not old_words & seen
        seen |= old_words

    rnnlm("prepare", "--init-from", old, "--min-count", 1, tmp_path / "new", new.path)
    assert not any(word.startswith("old") for word in words_of_epoch(new, 1))
