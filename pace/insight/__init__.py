"""What `pace explain`, `pace query` and `pace.api` tell about a file. Nothing here takes part in a build."""
