id: bump
root:
  id: r
  nodes:
    - id: s
      repeat: {max: 2}
      gives: [version]
      nodes:
        - id: edit
          run:
            prompt: |
              @run echo edit >> edits
              @json {"outcome": "passed", "gives": {"version": "1.2"}}
        - {id: test, needs: [edit], run: {kind: command, command: [sh, -c, 'wc -l < edits | grep 2']}}
    - {id: ship, needs: [s], run: {kind: operator, prompt: Tag it.}}
    - {id: tell, needs: [ship]}
