# Both roles read this file. docs/configuration.md has every key.
mode: taint
