- id: jaxcompat-check
  name: jaxcompat check
  description: Find JAX names and keywords that are missing or deprecated in a supported release.
  entry: jaxcompat check
  language: python
  types_or: [python, jupyter]
  require_serial: true # one summary
