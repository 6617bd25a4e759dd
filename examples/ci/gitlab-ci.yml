# Four shards and a gate. Set FAULTDRILL_WHEEL to the path or URL of the wheel.
default:
  image: python:3.12
  before_script:
    - pip install "$FAULTDRILL_WHEEL" --requirement requirements.txt

drill:
  parallel: 4
  script:
    - faultdrill run --shard "$CI_NODE_INDEX/$CI_NODE_TOTAL" --out "shards/$CI_NODE_INDEX"
  # The gate is decided when the shards are merged.
  allow_failure:
    exit_codes: [1, 3]
  artifacts:
    when: always
    paths: [shards/]

gate:
  needs: [drill]
  script:
    - faultdrill report shards/*
  artifacts:
    when: always
    paths: [faultdrill-out/]
    reports:
      junit: faultdrill-out/junit.xml
