from rules import parse


def covers(rule, moment):
    if moment.weekday() not in rule.days:
        return False
    now = moment.time()
    if rule.start <= rule.end:
        return rule.start <= now < rule.end
    return now >= rule.start or now < rule.end


def should_ring(rules, moment, urgent=False):
    return urgent or not any(covers(parse(text), moment) for text in rules)
