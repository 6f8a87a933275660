"""What generated code runs on: scopes, invokers, and the description of each job."""
