# Both roles read this file. docs/reference/configuration.md has every key.
# Every node can read it, so give a receiver's URL by urlFile, from a Secret that only the aggregator mounts.
mode: taint
