# The Office-31 experiment. docs/params.md explains every key.

download:
  dataset: office31  # office31, digits, digits-target, shops or none

# Each domain is a folder of images, or a label file of paths, text or features.
domains:
  amazon: artifacts/dataset/amazon
  dslr: artifacts/dataset/dslr
  webcam: artifacts/dataset/webcam
sources: []  # empty means every domain
targets: []
unlabelled: {}  # more examples of a target, as in {mine: ../raw}
tests: {}  # a test set for a target, as in {mine: ../test.csv}
class_map: {}  # renames classes, as in {backpack: back_pack}
seeds: [0, 1, 2]

# The names of the label files' columns, where they are not the usual ones.
columns:
  path: null
  text: null
  label: null
  id: null
  group: null  # equal for related rows, such as a patient's visits
  time: null
  domain: null  # with target_domain, this splits one table into a target and its sources
  target_domain: null
  inputs: []  # a table's columns to learn from; empty means all
  ignore: []
  kinds: {}  # what a column is, where the guess is wrong, as in {zip: category}
  outcome: auto  # auto, classes or number
  dates: auto  # or day-first or month-first, which says how to read 01/07/2025
  decimals: auto  # or point or comma, which says how to read 1,250

run_plan: false  # true also builds each target's best model, beside the paper's experiment
plan:
  method: stack  # or head
  effort: quick  # quick, standard (a text-image encoder, and tuning where it may pay) or thorough
  describe: {}  # words for classes of images or text, as in {ok: an undamaged weld}
  encoders: []  # empty means the default ones
  tuning_images: 8000
  keep_source_classes: false  # true also predicts the sources' classes that have no label yet
  positive: null  # the class that matters most
  costs: {}  # what missing a class costs, where any other mistake costs 1, as in {fraud: 8}

label_next:
  count: 20

resize:
  size: 244
  skip_unreadable: false

features:
  weights: hf:timm/resnet50.a1_in1k  # or a local safetensors file
  architecture: null  # for a local file, such as resnet50
  device: auto
  precision: auto

source_model:
  depth: head  # head, last_block or all
  hidden: 256
  seed: 0
  max_epochs: 100
  batch_size: 64
  learning_rate: 0.001
  weight_decay: 0.01
  tolerance: 0.005
  patience: 3
  backbone_epochs: 10
  backbone_learning_rate: 0.0001

split:
  test_fraction: 0.5
  labels_per_class: 3
  labelled_fraction: null  # of the pool; replaces labels_per_class
  hide_from_plan: true  # false gives the plan all of a target's labels

# Any of identity, greyscale, crop, flip, rotate_90, rotate_180, rotate_270 and colour_match.
input_transports: [identity]

input_risk:
  p: 1.0
  method: auto  # auto, exact or estimate
  exact_limit: 25000000  # pairs of images, past which auto estimates
  sample_size: 3000
  draws: 3

output_risk:
  divergence: wasserstein  # wasserstein or kl
  p: 1.0
  epochs: 10
  learning_rate: 0.001

transfer_risk:
  form: linear  # linear or polynomial
  input_weight: 0.1
  output_weight: 1.0
  input_power: 1.0
  output_power: 1.0

transfer:
  depth: head
  max_epochs: 100
  batch_size: 32
  learning_rate: 0.001
  weight_decay: 0.01
  tolerance: 0.005
  patience: 3
  backbone_epochs: 10
  backbone_learning_rate: 0.0001

# Your own scores, as in {mine: {function: "my_scores:margin", k: 5}}.
scores: {}

regression:
  tasks: 300
  inputs: 5
  seed: 0

# How far `make diff` lets a metric worsen. null turns a limit off.
review:
  max_accuracy_drop: 0.02
  max_recall_drop: 0.1
  max_correlation_loss: 0.1
  max_regret_rise: 0.02
  allow_changed_tests: false
