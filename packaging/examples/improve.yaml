# Improve until the tests pass. From the root of a repository:
#
#   harness workflow run --flow improve.yaml --yes --input "Make the parser accept CRLF"
#
# --max-attempts N changes the number of rounds, and --max-cost USD bounds them all.
# Put your own test command in both places.
id: improve
root:
  id: round
  repeat: {max: 5}
  nodes:
    # Each round is a new conversation, which begins with what the tests say now.
    - id: measure
      run: {kind: command, command: [sh, -c, "make test || true"]}
    - id: improve
      needs: [measure]
      run:
        prompt: |
          Make one focused change toward the task. If the tests above fail, fix their cause first.
          Do not weaken, skip or delete a test. Answer "failed" only if you found nothing to change.
    - id: test
      needs: [improve]
      run: {kind: command, command: [make, test]}
