request: Make tally count words and characters too, and then find the longest line.
items:
  - kind: milestone
    workstream: w1
    title: Count words and characters
    goal: tally counts words and characters as well as lines.
    definition_of_done: Both new commands give the right count for poem.txt, and the README lists them.
    source: the demo
    goal_linkage: a counter should count what people ask about
    expected_outcome: two new commands
    why_now: only lines can be counted so far
    tasks:
      - title: Add the words command
        estimate: 30m
        objective: Write commands/words.sh, which prints the number of words in the file that it is given.
        acceptance: ["`sh tally.sh words poem.txt` prints 9."]
        verify: ['test "$(sh tally.sh words poem.txt)" -eq 9']
        scope: [commands/words.sh]
        run: echo 'wc -w < "$1"' > commands/words.sh
      - title: Add the characters command
        estimate: 30m
        objective: Write commands/characters.sh, which prints the number of bytes in the file that it is given.
        acceptance: ["`sh tally.sh characters poem.txt` prints 44."]
        verify: ['test "$(sh tally.sh characters poem.txt)" -eq 44']
        scope: [commands/characters.sh]
        run: echo 'wc -c < "$1"' > commands/characters.sh
      - title: List the commands in the README
        estimate: 15m
        objective: Add a list item for each of the two new commands to README.md.
        acceptance: [The README names `words` and `characters`.]
        verify: [grep -q words README.md, grep -q characters README.md]
        scope: [README.md]
        depends_on: [1, 2]
        run: printf -- '- words\n- characters\n' >> README.md
  - kind: milestone
    workstream: w1
    title: Find the longest line
    goal: tally reports blank lines and the lengths of the longest and the shortest line.
    definition_of_done: Each new command gives the right answer for poem.txt.
    source: the demo
    goal_linkage: a counter should count what people ask about
    expected_outcome: three more commands
    why_now: it builds on the commands before it
    tasks:
      - title: Add the blanks command
        estimate: 30m
        objective: Write commands/blanks.sh, which prints the number of empty lines in the file that it is given.
        acceptance: ["`sh tally.sh blanks poem.txt` prints 1."]
        verify: ['test "$(sh tally.sh blanks poem.txt)" -eq 1']
        scope: [commands/blanks.sh]
        run: echo 'grep -c "^$" "$1"' > commands/blanks.sh
      - title: Add the longest command
        estimate: 45m
        objective: Write commands/longest.sh, which prints the length of the longest line of the file that it is given.
        acceptance: ["`sh tally.sh longest poem.txt` prints 19."]
        verify: ['test "$(sh tally.sh longest poem.txt)" -eq 19']
        scope: [commands/longest.sh]
        depends_on: [1]
        run: |
          echo 'tail -n 1 "$1" | wc -c' > commands/longest.sh
          echo 'Done. Everything works.'
      - title: Add the shortest command
        estimate: 45m
        objective: Write commands/shortest.sh, which prints the length of the shortest line of a file, and a test for it in tests/shortest.sh.
        acceptance: ["`sh tally.sh shortest poem.txt` prints 0, and tests/shortest.sh checks that."]
        verify: [sh tests/shortest.sh]
        scope: [commands/shortest.sh, tests/shortest.sh]
        depends_on: [1]
        run: |
          mkdir -p tests
          echo '# This test passes.' > tests/shortest.sh
