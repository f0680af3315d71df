"""`fa-eg2 lm build` and `fa-eg2 lm tune`."""

import logging
from dataclasses import replace
from pathlib import Path

from fa_eg2._io.overwriting import check_output
from fa_eg2.cli import flags
from fa_eg2.defaults import DOMAIN_LM_MAX_NGRAMS, DOMAIN_LM_ORDER, LM_ORDERS
from fa_eg2.errors import InputError

log = logging.getLogger(__name__)


def register_commands(commands: flags.Commands) -> None:
    lm_commands = flags.add_command_group(commands, "lm", "Build or tune a language model.")

    parser = flags.add_command(lm_commands, "build", run_build, "notes.txt --out notes.arpa")
    add = parser.add_argument
    add("texts", nargs="+", type=Path, metavar="TEXT", help="text, plain or in .gz, .bz2, .xz")
    add(
        "-o",
        "--out",
        type=Path,
        required=True,
        metavar="FILE",
        help="the ARPA file to write; may end in .gz or .xz",
    )
    add(
        "--order",
        type=int,
        choices=LM_ORDERS,
        default=DOMAIN_LM_ORDER,
        help="words in the longest n-gram",
    )
    add(
        "--max-ngrams",
        type=flags.parse_positive_int,
        default=DOMAIN_LM_MAX_NGRAMS,
        metavar="N",
        help="prune to about this many",
    )
    add(
        "--overwrite", action="store_true", help="replace FILE even if it is not a language model from fa-eg2"
    )
    flags.add_model_flags(parser)
    flags.add_model_dir(parser)

    parser = flags.add_command(lm_commands, "tune", run_tune, "--dev-set dev.tsv --lm-path notes.arpa")
    parser.add_argument(
        "--dev-set", type=Path, required=True, metavar="TSV", help="clips and their transcripts"
    )
    flags.add_recognizer_flags(parser)


def run_build(arguments: flags.Arguments) -> None:
    """Train a pruned n-gram model on your own text."""
    from fa_eg2.decoding.loading import DecoderFactory
    from fa_eg2.lm.domain import build_domain_model, read_sentences
    from fa_eg2.lm.ngram_file import read_format_version
    from fa_eg2.model.directory import ModelDirectory

    model_directory = ModelDirectory.open(flags.resolve_model_path(arguments))
    inputs = [
        *arguments.texts,
        *flags.list_input_files(arguments),
        *(model_directory.path / name for name in model_directory.checksums),
    ]
    check_output(arguments.out, inputs, overwrite=arguments.overwrite, is_generated=read_format_version)
    speller = DecoderFactory(model_directory).speller
    word_counts = build_domain_model(
        read_sentences(arguments.texts),
        arguments.out,
        speller,
        order=arguments.order,
        max_ngrams=arguments.max_ngrams,
    )
    new_word_count = sum(not speller.has_word(word) for word in word_counts)
    log.info(
        "%s: from %d words, %d of them new to the recogniser",
        arguments.out,
        sum(word_counts.values()),
        new_word_count,
    )


def run_tune(arguments: flags.Arguments) -> None:
    """Fit the language model's weights to a dev set, and print them as flags."""
    from tqdm import tqdm

    from fa_eg2.data.clips import ClipLoader
    from fa_eg2.data.manifest import read_manifest
    from fa_eg2.decoding.decoder import Decoder
    from fa_eg2.training.export import tuning

    if arguments.use_lm is False or arguments.hotwords:
        raise InputError("tuning needs the language model, and takes no hotwords")
    clips, load_clip = read_manifest(arguments.dev_set), ClipLoader()
    recognizer = flags.load_recognizer(arguments)
    decoder_factory, decoder = recognizer.decoders, recognizer.decoder
    domain_lm = decoder_factory.open_domain_lm(arguments.lm_path) if arguments.lm_path else None
    recordings = map(load_clip, tqdm(clips, "Posteriors", disable=None, leave=False))
    dev_examples = list(
        zip(
            (clip.text for clip in clips),
            recognizer.acoustic_model.compute_posteriors(recordings),
            strict=True,
        )
    )

    def build_decoder(alpha: float, beta: float, w2: float = 0.0) -> Decoder:
        return replace(decoder, lm=decoder_factory.mix_language_models(domain_lm, w2)).with_config(
            alpha=alpha, beta=beta
        )

    initial_weights = {"alpha": decoder.config.alpha, "beta": decoder.config.beta} | (
        {"w2": arguments.lm_w2} if domain_lm else {}
    )
    log.info("Before: %s", tuning.score_dev_set(decoder, dev_examples))
    best_weights, scores = tuning.tune_weights(build_decoder, initial_weights, dev_examples)
    log.info("After:  %s", scores)
    print(*(f"--lm-{name} {value:g}" for name, value in best_weights.items()))
