name: cached-sql
version: "1.0"
created: "2027-01-05"
tier: integrated
parent_agents: [sql-tuner]

domain: Databases

capabilities:
  - query plans
  - indexes
  - caching

constraints: []

synergy_hints: []

metrics:
  usage_count: 0
  success_rate: 0.0
  last_used: null

task_history: []
