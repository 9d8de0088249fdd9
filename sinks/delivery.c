#include "sinks/delivery.h"

void delivery_answer(struct delivery *delivery, struct answer answer)
{
    delivery->request->answer = answer;
    delivery->link = (GList){.data = delivery};
    g_queue_push_tail_link(delivery->finished, &delivery->link);
}

void delivery_end(struct delivery *delivery, enum answer_class class, const char *reason,
                  const char *detail)
{
    delivery_answer(delivery, answer_new(delivery->request->arena, class, reason, detail));
}
