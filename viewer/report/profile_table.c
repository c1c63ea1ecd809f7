#include "common/units.h"
#include "viewer/report/profile.h"
#include "viewer/report/sections.h"
#include "viewer/wording.h"

enum { INDENT = 26, MAX_FUNCTIONS = 6 };

static void print_entry(struct page *page, const struct profile_entry *entry, uint64_t whole_ns) {
    g_autofree char *place = frame_place(&entry->frame);
    page_right(page, 8, INK_PLAIN, format_duration(entry->self_ns).text);
    page_right(page, 7, INK_PLAIN, format_share(entry->self_ns, whole_ns).text);
    page_right(page, 9, INK_PLAIN, format_duration(entry->total_ns).text);
    page_tab(page, INDENT + 2);
    page_put(page, entry->frame.users ? INK_STRONG : INK_PLAIN, "%s", frame_label(&entry->frame));
    if (place)
        page_put(page, INK_LOCATION, "  %s", place);
    if (entry->native_call)
        page_put(page, INK_DIM, "  in %s", entry->native_call);
    page_end_line(page);
}

// What has under 1% of all the time is noise.
static void print_place(struct page *page, const struct findings *findings,
                        const struct profile_place *place, uint64_t whole_ns) {
    g_autofree char *label = place_label(place->phase, place->queue);
    page_right(page, 8, INK_STRONG, format_duration(place->sampled_ns).text);
    page_right(page, 7, INK_STRONG, format_share(place->sampled_ns, whole_ns).text);
    page_tab(page, INDENT);
    page_put(page, phase_ink(place->phase), "%s", label);
    page_end_line(page);
    for (guint i = 0; i < MIN(place->entries->len, findings_limit(findings, MAX_FUNCTIONS)); i++) {
        const struct profile_entry *entry = &g_array_index(place->entries, struct profile_entry, i);
        if (findings->all || !i || entry->self_ns >= whole_ns / 100)
            print_entry(page, entry, whole_ns);
    }
}

void print_profile(struct page *page, const struct findings *findings) {
    if (!trace_info(findings->trace)->profiled)
        return;
    g_autoptr(GArray) places = profile_gather(findings);
    uint64_t whole_ns = 0;
    for (guint i = 0; i < places->len; i++)
        whole_ns += g_array_index(places, struct profile_place, i).sampled_ns;
    page_gap(page);
    if (places->len)
        page_put(page, INK_HEADING, "     OWN  SHARE    TOTAL  PROFILE, BY PHASE AND QUEUE");
    else
        page_put(page, INK_WARNING, "The profile has no samples.");
    page_end_line(page);
    for (guint i = 0; i < places->len; i++) {
        const struct profile_place *place = &g_array_index(places, struct profile_place, i);
        if (findings->all || place->sampled_ns >= whole_ns / 100)
            print_place(page, findings, place, whole_ns);
    }
}
