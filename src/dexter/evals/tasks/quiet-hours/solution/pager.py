from rules import parse


def covers(rule, moment):
    day, now = moment.weekday(), moment.time()
    if rule.start < rule.end:
        return day in rule.days and rule.start <= now < rule.end
    if now >= rule.start:
        return day in rule.days
    return now < rule.end and (day - 1) % 7 in rule.days


def should_ring(rules, moment, urgent=False):
    return urgent or not any(covers(parse(text), moment) for text in rules)
