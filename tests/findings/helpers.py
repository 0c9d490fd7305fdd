import rabbitsim


def codes(holder):
    return [each.code for each in holder.findings]


def one(holder, code):
    [finding] = [each for each in holder.findings if each.code == code]
    return finding


def opened(*queues, version=None, name="app"):
    """A broker with these queues, and a channel."""
    broker = rabbitsim.Broker(version=version)
    channel = broker.connect(name).channel()
    for queue in queues:
        channel.queue_declare(queue, durable=True)
    return broker, channel


def publish(channel, queue, count=1, **properties):
    for number in range(count):
        channel.basic_publish("", queue, str(number), rabbitsim.BasicProperties(**properties))


def ack(channel, method, *_):
    channel.basic_ack(method.delivery_tag)


def hold(*_):
    pass


def remarks(holder):
    """What was said of a definitions file itself."""
    return [each.text for each in holder.findings if each.code == "definitions"]
