#include "forecast/forecast.h"

unsigned forecast_dangers(const struct forecast *forecast)
{
    unsigned set = 0;
    for (const struct impact *impact = forecast->impacts; impact; impact = impact->hh.next)
        set |= impact->dangers;
    return set;
}

unsigned forecast_unaccepted_dangers(const struct forecast *forecast)
{
    unsigned set = 0;
    for (const struct impact *impact = forecast->impacts; impact; impact = impact->hh.next)
        set |= impact->dangers & ~impact->accepted;
    return set;
}

void forecast_free(struct forecast *forecast)
{
    lines_free(&forecast->notes);
    for (size_t i = 0; i < forecast->count; i++)
        landing_free(&forecast->rows[i].landing);
    free(forecast->rows);
    impacts_free(&forecast->impacts);
    free(forecast->heading);
    *forecast = (struct forecast){0};
}
