"""Stage 1: count the words of each corpus, which reads and so checks every line."""

from rnnlm.adapting.old_text import old_sentences
from rnnlm.formats.files.atomic import write_lines
from rnnlm.model.final_model import model_folder
from rnnlm.preparation.context import OLD_CORPUS, Preparation
from rnnlm.text.counts import count_words, training_words, write_counts
from rnnlm.workdir.layout import counts_file


def count(preparation: Preparation) -> None:
    options, work, text = preparation.options, preparation.work, preparation.given_text
    counts = {name: count_words(path, text.style) for name, path in text.files.items()}
    if options.init_from and options.old_share:
        num_new_words = training_words(counts, preparation.given_weights)
        num_old_words = round(num_new_words * options.old_share / (1 - options.old_share))
        write_lines(work.old_text, old_sentences(model_folder(options.init_from), num_old_words, options.seed))
        counts[OLD_CORPUS] = count_words(work.old_text)
    for name, of_corpus in counts.items():
        write_counts(counts_file(work.counts, name), of_corpus)
    preparation.counts = counts
