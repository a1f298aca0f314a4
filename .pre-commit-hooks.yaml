# A DAG depends on files of any name, and on their absence, while pre-commit names only files that exist.
# So the hooks run at every commit, on the specs that the project names.
- id: dagsmith-validate
  name: dagsmith validate
  description: Checks the project's specs.
  entry: dagsmith validate
  language: python
  pass_filenames: false
  always_run: true

- id: dagsmith-generate-check
  name: dagsmith generate --check
  description: Fails if the generated DAG files are stale.
  entry: dagsmith generate --check
  language: python
  pass_filenames: false
  always_run: true
