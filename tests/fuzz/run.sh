#!/usr/bin/env bash
# Seeds one target's corpus from fixtures/ and fuzzes it: run.sh TARGET [SECONDS] [LIBFUZZER OPTIONS…]
set -euo pipefail
cd "$(dirname "$0")"
target=$1 seconds=${2:-600} fixtures=../../fixtures count=0
corpus=corpus/$target
mkdir -p "$corpus"
cp manifest.toml Cargo.toml
cp ../../Cargo.lock .

seed() { count=$((count + 1)) && cat >"$corpus/seed-$count"; }
digest() { printf %s "$1" | shasum -a 256 | cut -c1-16; }

case $target in
front)
  while read -r file; do
    seed < <(cat "$file" && printf '\0w1/m1/t001\0a: "b" #c')
  done < <(find "$fixtures" -name 't*.md')
  seed < <(printf -- '---\r\nverify:\r\n  - a # b\r\n  - '\''c'\''\r\nscope: [\r\n  "d",\r\n  e\r\n]\r\ntitle: |\r\n  f\r\n---\r\n\0a\0e')
  ;;
readme)
  while read -r file; do
    seed < <(cat "$file" && printf '\0' && cat "${file%/m*}/README.md")
  done < <(find "$fixtures" -path '*/w1/m*/README.md')
  ;;
ids)
  while read -r text; do seed < <(printf %s "${text#*.pm/}"); done < <(
    find "$fixtures" -path '*/.pm/*.md'
    printf '%s\n' w1/m2.5/t001 't001–t004, owner/repo#12'
  )
  ;;
reports)
  seed <<'END'
```json
{"outcome": "needs_decision", "summary": "a", "evidence": ["b"], "premise_still_valid": true, "decisions": ["c"],
 "open_questions": [{"question": "d", "options": ["e"], "recommendation": "f"}], "remaining": "g",
 "findings": [{"title": "h", "why": "i"}], "new_tasks": [{"title": "j", "objective": "k", "estimate": "20m"}]}
```
END
  seed <<<'{"verdict": "rework", "criteria": [{"id": "AC1", "met": true, "evidence": "a"}], "findings": ["b"]}'
  while read -r file; do seed < <(sed -n '/^## Evidence/,$p' "$file"); done < <(grep -rl '^## Evidence' "$fixtures")
  ;;
events)
  for file in "$fixtures"/agent-lab/streams/*; do seed <"$file"; done
  while read -r line; do seed <<<"$line"; done < <(cat "$fixtures"/agent-lab/streams/*)
  ;;
journal)
  for path in w1/001.md w1/m1/README.md link link/001.md ../outside/001.md @/001.md; do
    seed <<END
{"format":1,"moves":[{"from":"w1/002.md","to":"w1/done/002.md"},{"from":"$path","to":"w1/done/001.md"}],"writes":[]}
END
    seed <<END
{"format":1,"moves":[{"from":"w1/002.md","to":"w1/done/002.md"}],
"writes":[{"path":"$path","before":"$(digest old)","after":"$(digest new)"},{"path":"w1/README.md","before":"$(digest old)"}]}
END
  done
  ;;
esac

exec cargo fuzz run --fuzz-dir . --sanitizer none --dev "$target" -- -max_total_time="$seconds" -max_len=4096 -timeout=20 "${@:3}"
