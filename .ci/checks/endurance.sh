#!/bin/sh
# Aborts the loop at each of its steps, and kills it at 200 random moments.
set -eu
cargo test --locked --test it -- --ignored endurance_
