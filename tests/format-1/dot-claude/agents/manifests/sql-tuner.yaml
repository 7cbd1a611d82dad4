name: sql-tuner
version: "1.0"
created: "2027-01-05"
tier: specialized
parent_agents: []

domain: Databases

capabilities:
  - query plans
  - indexes

constraints: []

synergy_hints: []

metrics:
  usage_count: 4
  success_rate: 1.0
  last_used: "2027-01-05"

task_history:
  - date: "2027-01-05"
    outcome: success
  - date: "2027-01-05"
    outcome: success
  - date: "2027-01-05"
    outcome: success
  - date: "2027-01-05"
    outcome: success
