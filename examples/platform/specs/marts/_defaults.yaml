defaults:
  metadata: {owner: analytics}
  dag: {tags: [mart]}
  user_defined_macros:
    project: ${VAR__PROJECT__VAR}
