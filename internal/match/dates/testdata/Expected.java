import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.time.*;
import java.time.format.*;
import java.time.temporal.*;
import java.util.*;

/**
 * Prints jdk.tsv: pattern, locale, default zone, text, and the instant that the JDK reads from it or "fails".
 * Run in this folder: java Expected.java > jdk.tsv
 */
public class Expected {
    static final PrintStream OUT = new PrintStream(System.out, true, StandardCharsets.UTF_8);
    static final Random RANDOM = new Random(1);

    static final String[] ZONES = {"UTC", "Europe/Berlin", "America/Los_Angeles", "Asia/Kolkata",
        "Australia/Lord_Howe", "America/St_Johns", "-03:00"};

    static final String[] PATTERNS = {"dd/MMM/yyyy:HH:mm:ss Z", "yyyy-MM-dd HH:mm:ss,SSS", "yyyy-MM-dd",
        "uuuu-MM-dd'T'HH:mm:ss.SSSSSSXXX", "yyyy-MM-dd'T'HH:mm:ss.SSSSSSSSSxx", "yyyyMMddHHmmssSSS", "yyMMdd HHmmss",
        "yyyyMMdd'T'HHmmssX", "dMMyy Hmm", "d.M.y H:m:s", "M/d/yy h:mm a", "yyyy-MM-dd KK:mm:ss a",
        "yyyy-MM-dd kk:mm", "yyyy-DDD HH", "yyyy D HH:mm:ss.n", "yyyy-MM-dd A", "yyyy-MM-dd N", "yyyy-MM-dd HH:mm O",
        "yyyy-MM-dd HH:mm OOOO", "yyyy-MM-dd HH:mm ZZZZ", "yyyy-MM-dd HH:mm ZZZZZ", "yyyy-MM-dd HH:mm XXXXX",
        "yyyy-MM-dd HH:mm VV", "yyyy-MM-dd HH:mm:ss xxx'['VV']'", "EEE MMM ppd HH:mm:ss yyyy", "G yyyy LL dd",
        "yyyy-MM-dd[ HH:mm[:ss[.SSS]]][XXX]", "hh 'o''clock' a, d MMMM yyyy", "''yy-MM-dd''", "'['yyyy/MM/dd HH:mm']'",
        "yyyy\u5e74M\u6708d\u65e5 HH:mm", "YYYY-ww-e HH:mm", "MMM. d yyyy"};

    static final String[] NAMED = {"BASIC_ISO_DATE", "ISO_LOCAL_DATE", "ISO_OFFSET_DATE", "ISO_DATE", "ISO_LOCAL_TIME",
        "ISO_OFFSET_TIME", "ISO_TIME", "ISO_LOCAL_DATE_TIME", "ISO_OFFSET_DATE_TIME", "ISO_ZONED_DATE_TIME",
        "ISO_DATE_TIME", "ISO_ORDINAL_DATE", "ISO_WEEK_DATE", "ISO_INSTANT", "RFC_1123_DATE_TIME"};

    static final String[] LOCALES = {"en", "da", "de", "es", "fr", "it", "nb", "nl", "pl", "pt", "ru", "sv",
        "en-GB", "de-AT", "es-MX", "fr-CA", "pt-PT"};

    /** Texts that no formatter would print: a pattern, then its texts, all read in Europe/Berlin. */
    static final String[][] WRITTEN = {
        {"uuuu-MM-dd HH:mm", "2025-03-30 01:59", "2025-03-30 02:30", "2025-03-30 03:00", "2025-10-26 01:59",
            "2025-10-26 02:30", "2025-10-26 03:00", "2025-12-31 24:00", "2025-12-31 24:01", "2025-13-01 00:00",
            "2025-00-01 00:00", "2025-01-00 00:00", "2025-01-32 00:00", "2025-01-01 25:00", "2025-01-01 00:60",
            "2025-1-1 00:00", "25-01-01 00:00", "2025-01-01", "2025-01-01 00:00 x", "2025-01-0100:00"},
        {"EEE d MMM yyyy", "Tue 1 Jul 2025", "Wed 1 Jul 2025", "Tue 1 Jux 2025"},
        {"yyyy-MM-dd hh:mm a", "2025-07-01 12:00 AM", "2025-07-01 12:00 PM", "2025-07-01 13:00 PM"},
        {"yyyy-MM-dd HH:mm a", "2025-07-01 13:00 PM", "2025-07-01 13:00 AM"},
        {"yyyy-MM-dd HH:mm z", "2025-07-01 03:00 PDT", "2025-07-01 03:00 XYZ", "2025-07-01 03:00 GMT+02:00",
            "2025-07-01 03:00 Asia/Tokyo", "2025-07-01 03:00 Mars/Olympus"},
        {"yyyy-MM-dd HH:mm VV", "2025-07-01 03:00 Etc/GMT+5", "2025-07-01 03:00 America/Port-au-Prince"},
        {"ISO_DATE_TIME", "2024-02-29T00:00", "2025-02-29T00:00", "2025-02-30T00:00", "2025-04-31T00:00",
            "2025-07-01t10:15:30z", "2025-07-01T10:15:30+19:00", "2025-07-01T10:15:30+01:60",
            "2025-07-01T10:15:30+05:00[Europe/Paris]", "2025-07-01T10:15:30+01:00[UTC]", "2025-07-01 10:15"},
        {"ISO_INSTANT", "2016-12-31T23:59:60Z", "2025-07-01T10:15:30"},
        {"ISO_WEEK_DATE", "2020-W53-7", "2021-W53-1", "2025-W01-1", "2025-W00-1", "2025-W01-8"},
        {"ISO_ORDINAL_DATE", "2024-366", "2025-366", "2025-000"},
        {"RFC_1123_DATE_TIME", "3 Jun 2008 11:05 GMT", "Tue, 03 Jun 2008 11:05:30 -0700", "Mon, 3 Jun 2008 11:05:30 GMT"},
    };

    public static void main(String[] arguments) throws Exception {
        for (String pattern : PATTERNS) {
            for (String zone : ZONES) printed(pattern, "en", zone, randomTime(zone));
        }
        for (String name : NAMED) {
            for (String zone : ZONES) printed(name, "en", zone, randomTime(zone));
        }
        for (String locale : LOCALES) {
            for (int month = 1; month <= 12; month++) {
                // The weekday moves on with the month, so that all seven appear.
                ZonedDateTime time = randomTime("UTC").withMonth(month)
                    .with(TemporalAdjusters.firstInMonth(DayOfWeek.of(month % 7 + 1)));
                printed("EEE d MMM yyyy h:mm a", locale, "UTC", time);
                printed("EEEE d MMMM yyyy", locale, "UTC", time);
                printed("ccc d LLL yyyy, LLLL", locale, "UTC", time);
            }
        }
        for (String locale : new String[] {"en", "en-US", "de", "de-DE", "fr-FR", "pt-BR"}) {
            for (int year = 2020; year <= 2023; year++) {
                printed("YYYY-ww-e", locale, "UTC", ZonedDateTime.of(year, 1, 1, 0, 0, 0, 0, ZoneOffset.UTC));
            }
        }
        for (String zone : new String[] {"America/Los_Angeles", "America/Denver", "America/Chicago", "America/New_York",
                "America/Halifax", "America/St_Johns", "America/Anchorage", "Europe/Lisbon", "Europe/Paris",
                "Europe/Athens", "Asia/Tokyo", "Australia/Sydney", "Pacific/Auckland", "UTC"}) {
            for (int month : new int[] {1, 7}) {
                ZonedDateTime time = ZonedDateTime.of(2025, month, 15, 3, 0, 0, 0, ZoneId.of(zone));
                printed("EEE MMM dd HH:mm:ss zzz yyyy", "en", "UTC", time);
                printed("yyyy-MM-dd HH:mm zzzz", "en", "UTC", time);
            }
        }
        for (String[] texts : WRITTEN) {
            for (int i = 1; i < texts.length; i++) row(texts[0], "en", "Europe/Berlin", texts[i]);
        }
    }

    static ZonedDateTime randomTime(String zone) {
        return Instant.ofEpochSecond(1_000_000_000L + RANDOM.nextInt(700_000_000), RANDOM.nextInt(1_000_000_000))
            .atZone(ZoneId.of(zone));
    }

    static DateTimeFormatter formatter(String pattern, String locale) throws Exception {
        return Arrays.asList(NAMED).contains(pattern)
            ? (DateTimeFormatter) DateTimeFormatter.class.getField(pattern).get(null)
            : DateTimeFormatter.ofPattern(pattern, Locale.forLanguageTag(locale));
    }

    static void printed(String pattern, String locale, String zone, ZonedDateTime time) throws Exception {
        row(pattern, locale, zone, formatter(pattern, locale).format(time));
    }

    static void row(String pattern, String locale, String zone, String text) throws Exception {
        String expected;
        try {
            expected = instant(formatter(pattern, locale).parse(text), ZoneId.of(zone)).toString();
        } catch (DateTimeParseException e) {
            expected = "fails";
        }
        OUT.println(String.join("\t", pattern, locale, zone, text, expected));
    }

    /** A text without a date is put on 15 July 2025; the test passes noon of that day as the record's time. */
    static Instant instant(TemporalAccessor parsed, ZoneId fallback) {
        if (parsed.query(TemporalQueries.localDate()) == null && parsed.isSupported(ChronoField.INSTANT_SECONDS)) {
            return Instant.from(parsed);
        }
        LocalDate date = Objects.requireNonNullElse(parsed.query(TemporalQueries.localDate()), LocalDate.of(2025, 7, 15));
        LocalTime time = Objects.requireNonNullElse(parsed.query(TemporalQueries.localTime()), LocalTime.MIDNIGHT);
        ZoneId zone = Objects.requireNonNullElse(parsed.query(TemporalQueries.zone()), fallback);
        return ZonedDateTime.of(date, time, Objects.requireNonNullElse(parsed.query(TemporalQueries.offset()), zone)).toInstant();
    }
}
