"""The fault suite: real processes under seeded faults, judged from the outside.

workload   the series, and the events that make them
catalogue  the faults, done to the fleet, the Redis servers, Kafka and the receiver
ledger     what Rondo published
judge      the rules, applied to the ledger and the receiver's log
trial      one run of it all
"""
