"""The fault suite: real processes under seeded faults, judged from the outside.

workload   the series, and the events that make them
catalogue  the faults, done to the fleet, the Redis servers, Kafka and the receiver
published  what Rondo wrote to the attempts and series topics
judge      the rules, applied to what was published and to the receiver's log
trial      one run of it all
"""
