# The full recipe: 42 hours of Common Voice and one shard of web text, downloaded on first use.
# Its reader size and schedule are FA-EG2's. Paths are relative to this file.
output: ../checkpoints/persian
work: ../runs/persian
cache: ../cache_fa/persian
word_tables: ../word_tables/persian

speech:
  train:
    manifest: hf://datasets/pymmdrza/Common-Voice-Speech-26.0-Persian-Clean/data/train-*.parquet
    role: train
    copies: 1
  dev:
    manifest: hf://datasets/pymmdrza/Common-Voice-Speech-26.0-Persian-Clean/data/validation-*.parquet
    role: dev
  test:
    manifest: hf://datasets/pymmdrza/Common-Voice-Speech-26.0-Persian-Clean/data/test-*.parquet
    role: test

text:
  - {path: hf://datasets/PersianML/persian-text-corpus, shards: 1}

vocabulary: {size: 60000, min_count: 2}
language_model: {order: 4, max_ngrams: 3000000, transcript_weight: 15}

reader: medium

letters: &schedule
  optimizer: adamw
  epochs: 12
  learning_rate: 3.0e-4
  warmup_steps: 500
  clip_norm: 1.0
  patience: 3
words:
  <<: *schedule
  sentences_per_epoch: 200000
