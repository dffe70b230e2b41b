circlet_tests(library DEPENDS Circlet::Circlet)
