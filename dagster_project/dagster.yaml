telemetry:
  enabled: false

nux:
  enabled: false

# No run locks the lake, so a run that was killed holds nothing up.
concurrency:
  runs:
    max_concurrent_runs: -1

retention:
  schedule:
    purge_after_days: 7
