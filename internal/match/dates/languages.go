package dates

// language lists months from January and weekdays from Sunday. Each has all its spellings, long and short,
// without an abbreviation's last dot: Java releases and C libraries differ in which they write.
type language struct {
	code, months, weekdays string
}

// halves holds AM and PM as every language here writes them.
const halves = "AM|a.m|a. m|a.\u00a0m|a.\u202fm|vorm|fm|da manhã, PM|p.m|p. m|p.\u00a0m|p.\u202fm|nachm|em|da tarde"

// names returns the names of a field's values, and the value of the first.
func (l *language) names(f field) (list string, first int64) {
	switch f {
	case month:
		return l.months, 1
	case weekday:
		return l.weekdays, 0
	case afternoon:
		return halves, 0
	}
	return "AD|CE|Anno Domini", 0
}

var languages = [...]language{
	{
		code: "en",
		months: "January|Jan, February|Feb, March|Mar, April|Apr, May, June|Jun, July|Jul, August|Aug, " +
			"September|Sept|Sep, October|Oct, November|Nov, December|Dec",
		weekdays: "Sunday|Sun, Monday|Mon, Tuesday|Tue, Wednesday|Wed, Thursday|Thu, Friday|Fri, Saturday|Sat",
	},
	{
		code: "da",
		months: "januar|jan, februar|feb, marts|mar, april|apr, maj, juni|jun, juli|jul, august|aug, " +
			"september|sep, oktober|okt, november|nov, december|dec",
		weekdays: "søndag|søn, mandag|man, tirsdag|tirs|tir, onsdag|ons, torsdag|tors|tor, fredag|fre, lørdag|lør",
	},
	{
		code: "de",
		months: "Januar|Jänner|Jan|Jän, Februar|Feb, März|Mär|Mrz, April|Apr, Mai, Juni|Jun, Juli|Jul, August|Aug, " +
			"September|Sept|Sep, Oktober|Okt, November|Nov, Dezember|Dez",
		weekdays: "Sonntag|So, Montag|Mo, Dienstag|Di, Mittwoch|Mi, Donnerstag|Do, Freitag|Fr, Samstag|Sa",
	},
	{
		code: "es",
		months: "enero|ene, febrero|feb, marzo|mar, abril|abr, mayo|may, junio|jun, julio|jul, agosto|ago, " +
			"septiembre|setiembre|sept|sep|set, octubre|oct, noviembre|nov, diciembre|dic",
		weekdays: "domingo|dom, lunes|lun, martes|mar, miércoles|mié, jueves|jue, viernes|vie, sábado|sáb",
	},
	{
		code: "fr",
		months: "janvier|janv|jan, février|févr|fév, mars|mar, avril|avr, mai, juin, juillet|juill|juil, août|aoû, " +
			"septembre|sept|sep, octobre|oct, novembre|nov, décembre|déc",
		weekdays: "dimanche|dim, lundi|lun, mardi|mar, mercredi|mer, jeudi|jeu, vendredi|ven, samedi|sam",
	},
	{
		code: "it",
		months: "gennaio|gen, febbraio|feb, marzo|mar, aprile|apr, maggio|mag, giugno|giu, luglio|lug, agosto|ago, " +
			"settembre|set, ottobre|ott, novembre|nov, dicembre|dic",
		weekdays: "domenica|dom, lunedì|lun, martedì|mar, mercoledì|mer, giovedì|gio, venerdì|ven, sabato|sab",
	},
	{
		code: "nb",
		months: "januar|jan, februar|feb, mars|mar, april|apr, mai, juni|jun, juli|jul, august|aug, " +
			"september|sep, oktober|okt, november|nov, desember|des",
		weekdays: "søndag|søn, mandag|man, tirsdag|tir, onsdag|ons, torsdag|tor, fredag|fre, lørdag|lør",
	},
	{
		code: "nl",
		months: "januari|jan, februari|feb, maart|mrt, april|apr, mei, juni|jun, juli|jul, augustus|aug, " +
			"september|sep, oktober|okt, november|nov, december|dec",
		weekdays: "zondag|zo, maandag|ma, dinsdag|di, woensdag|wo, donderdag|do, vrijdag|vr, zaterdag|za",
	},
	{
		code: "pl",
		months: "stycznia|styczeń|sty, lutego|luty|lut, marca|marzec|mar, kwietnia|kwiecień|kwi, maja|maj, " +
			"czerwca|czerwiec|cze, lipca|lipiec|lip, sierpnia|sierpień|sie, września|wrzesień|wrz, " +
			"października|październik|paź, listopada|listopad|lis, grudnia|grudzień|gru",
		weekdays: "niedziela|niedz|nie, poniedziałek|pon, wtorek|wto|wt, środa|śro|śr, czwartek|czw, piątek|pią|pt, sobota|sob",
	},
	{
		code: "pt",
		months: "janeiro|jan, fevereiro|fev, março|mar, abril|abr, maio|mai, junho|jun, julho|jul, agosto|ago, " +
			"setembro|set, outubro|out, novembro|nov, dezembro|dez",
		weekdays: "domingo|dom, segunda-feira|segunda|seg, terça-feira|terça|ter, quarta-feira|quarta|qua, " +
			"quinta-feira|quinta|qui, sexta-feira|sexta|sex, sábado|sáb",
	},
	{
		code: "ru",
		months: "января|январь|янв, февраля|февраль|февр|фев, марта|март|мар, апреля|апрель|апр, мая|май, " +
			"июня|июнь|июн, июля|июль|июл, августа|август|авг, сентября|сентябрь|сент|сен, октября|октябрь|окт, " +
			"ноября|ноябрь|нояб|ноя, декабря|декабрь|дек",
		weekdays: "воскресенье|вс, понедельник|пн, вторник|вт, среда|ср, четверг|чт, пятница|пт, суббота|сб",
	},
	{
		code: "sv",
		months: "januari|jan, februari|feb, mars|mar, april|apr, maj, juni|jun, juli|jul, augusti|aug, " +
			"september|sep, oktober|okt, november|nov, december|dec",
		weekdays: "söndag|sön, måndag|mån, tisdag|tis, onsdag|ons, torsdag|tors|tor, fredag|fre, lördag|lör",
	},
}
