# The top-level mode is the most that any pool may do.
mode: rebalance
pools:
  # Every pool, also one that is made next year.
  "*": {mode: taint}
  ci:
    mode: rebalance
    moves: {deleteEmptyDirData: true}
  games:
    cpu: {stealThreshold: 5%}
