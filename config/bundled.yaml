# Trains a whole model from scratch. With --overwrite, it replaces the shipped one.
# The model card lists what --data-root must hold.
output: ../checkpoints/fa-eg2-small
work: ../runs/bundled
cache: ../cache_fa
word_tables: ../word_tables
copy_table: false

speech:
  train: {manifest: $data_root/speech/common-voice/train.tsv, role: train, copies: 12}
  dev: {manifest: $data_root/speech/common-voice/dev.tsv, role: dev, copies: 2}
  course: {manifest: $data_root/speech/course/manifest.tsv, role: tuning}
  test: {manifest: $data_root/speech/common-voice/test.tsv, role: test}
  stories: {manifest: $data_root/speech/stories/manifest.tsv, role: test}
  pear:
    manifest: $data_root/speech/pear/segments.tsv
    role: inexact
    copies: 10
    without_speakers: &held_out [PS03-m, PS08-f, PS14-f, PS19-f, PS24-m, PS29-m]
  pear-held-out:
    manifest: $data_root/speech/pear/segments.tsv
    role: test
    only_speakers: *held_out
  literacy: {manifest: $data_root/speech/literacy, role: unlabelled, copies: 6}
  multilingual: {manifest: $data_root/speech/multilingual/manifest.tsv, role: foreign, copies: 1, copied_share: 0.25}

# ESC-10's fourth fold, the rain and two pieces of music are left out, to measure with.
sounds:
  noise: ['$data_root/noise/events/*-[123]-*.opus', '$data_root/noise/ambience/[!r]*.opus']
  music: ['$data_root/noise/music/[lt]*.opus', $data_root/game-music]
  room: [$data_root/noise/rooms]

synthetic: {sentences: 1400, spoken_sentences: 4000, number_sentences: 400, foreign_sentences: 200, noises: 1200}

# ud-seraji is left out, so that spelling can be measured on it.
text:
  - {path: ../corpus/spoken, weight: 2, spoken: 1}
  - {path: $data_root/text/conversation.txt.xz, weight: 2, spoken: 1}
  - {path: $data_root/text/iperudt.txt.xz, weight: 5, spoken: 1}
  - {path: $data_root/text/shekasteh.txt.xz, weight: 5, spoken: 1}
  - {path: ../corpus/formal, weight: 2}
  - {path: $data_root/text/commonvoice.txt.xz, weight: 5, colloquial: 0.25}
  - {path: $data_root/text/lid-fas.txt.xz, weight: 5, colloquial: 0.5}
  - {path: $data_root/text/shekasteh-standard.txt.xz, weight: 1}
  - {path: $data_root/text/jadi-linuxandlife.txt.xz, weight: 1.5, colloquial: 0.3}
  - {path: $data_root/text/jadi-bikezen.txt.xz, weight: 1.5}
  - {path: $data_root/text/hamtech-radio.txt.xz, weight: 1, colloquial: 0.3}
  - {path: $data_root/text/ud-perdt-train.txt.xz, weight: 1, colloquial: 0.3}
  - {path: $data_root/text/ud-perdt.txt.xz, weight: 1, colloquial: 0.3}
  - {path: $data_root/text/ntrex.txt.xz, weight: 1}
  - {path: $data_root/text/perspelldata.txt.xz, weight: 0.6}
  - {path: $data_root/text/pquad.txt.xz, weight: 0.5}
  - {path: $data_root/text/wiki-bio.txt.xz, weight: 0.5}
  - {path: $data_root/text/tico19.txt.xz, weight: 0.5}
  - {path: $data_root/text/farstail.txt.xz, weight: 0.3}
word_lists:
  - {path: $data_root/text/wikipedia.freq.tsv.xz}
  - {path: $data_root/text/opensubtitles.freq.tsv.xz, well_spelt: false}
  - {path: everyday_terms.tsv, weight: 0.1, core: true}  # loanwords, apps and brands; model-labelled

vocabulary: {size: 60000, min_count: 2}
language_model: {order: 4, max_ngrams: 1200000, transcript_weight: 5, number_sentences: 6000}

# Half of the encoder's feed-forward units, ranked by a reader that is trained briefly on the whole encoder.
pruning:
  share: 0.5
  speech:
    train: {copies: 1}
    dev: {copies: 0}
  reader: small
  letters: {optimizer: muon, epochs: 10, learning_rate: 2.5e-3, warmup_steps: 30, batch_frames: 5000, mask_time: 0}

# Attention gained nothing on this much speech, and doubled the training time.
reader: small
letters:
  optimizer: muon
  epochs: 40
  learning_rate: 2.5e-3
  warmup_steps: 30
  patience: 40
  batch_frames: 5000
  synthetic_per_epoch: 600
  foreign_per_epoch: 600
  mask_time: 0
  relabel_at: [1]
words:
  optimizer: muon
  epochs: 16
  learning_rate: 3.0e-3
  warmup_steps: 30
  weight_decay: 0.01
  patience: 16
  batch_frames: 8000
  sentences_per_epoch: 20000

# The second reader, for --accurate. It also labels pear and literacy for the first.
accurate:
  teacher: true
  speech:
    train: {copies: 5}
    pear: {copies: 3}
    literacy: {copies: 1}
    dev: {copies: 1}
  noises: 300
  reader: {layers: 6, word_layers: 2, d_model: 256, ffn: 512}
  letters:
    optimizer: muon
    epochs: 24
    learning_rate: 2.5e-3
    warmup_steps: 30
    patience: 24
    batch_frames: 4000
    relabel_at: [9]

text_reader: {phrases: 20000}
language_head: true
speaker_head: true

# A weight is the share of a source's lines that is drawn. ud-seraji is left out, to measure commas on.
punctuation:
  epochs: 4
  text:
    - {path: ../corpus/spoken, weight: 0.6}
    - {path: ../corpus/formal}
    - {path: $data_root/text/commonvoice.txt.xz, weight: 0.8, colloquial: 0.25}
    - {path: $data_root/text/lid-fas.txt.xz, weight: 0.7, colloquial: 0.35}
    - {path: $data_root/text/iperudt.txt.xz}
    - {path: $data_root/text/shekasteh.txt.xz}
    - {path: $data_root/text/shekasteh-standard.txt.xz, weight: 0.6, colloquial: 0.5}
    - {path: $data_root/text/jadi-linuxandlife.txt.xz, colloquial: 0.3}
    - {path: $data_root/text/jadi-bikezen.txt.xz}
    - {path: $data_root/text/ud-perdt-train.txt.xz, weight: 0.4, colloquial: 0.3}
    - {path: $data_root/text/ntrex.txt.xz}
    - {path: $data_root/text/wiki-bio.txt.xz, weight: 0.15}
    - {path: $data_root/text/pquad.txt.xz, weight: 0.06}
    - {path: $data_root/text/farstail.txt.xz, weight: 0.08}
    - {path: $data_root/text/tico19.txt.xz, weight: 0.15}
